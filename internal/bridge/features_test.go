package bridge

import (
	"errors"
	"fmt"
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
)

const featureTable = "testdata/features.txt"

// gamePackages are those that a game plays through, each with the structs whose fields are features too.
// Prediction stays in Go, since it runs the game's own simulation many times in a frame.
var gamePackages = map[string][]string{
	"pkg/p2pnet":           {"Provider"},
	"pkg/p2pnet/world":     {"Config", "Spec", "Zone"},
	"pkg/p2pnet/lobby":     {"Config"},
	"pkg/p2pnet/transfer":  {"Config"},
	"pkg/p2pnet/voicechat": nil,
}

func TestEveryFeatureOfTheLibraryHasAFormOrAReason(t *testing.T) {
	check := checked[Checker](t)(NewChecker())
	manual := string(checked[[]byte](t)(os.ReadFile("../../man/p2pnet-host.1"))) + string(checked[[]byte](t)(os.ReadFile("../../man/p2pnet-join.1")))
	missing := map[string][]string{}
	for dir, structs := range gamePackages {
		missing[dir] = exportedNames(t, dir, structs)
	}
	var dir string
	for line := range strings.Lines(string(checked[[]byte](t)(os.ReadFile(featureTable)))) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if line[0] == '[' {
			dir = strings.Trim(line, "[]")
			continue
		}
		names, forms, _ := strings.Cut(line, " = ")
		for pattern := range strings.FieldsSeq(names) {
			before := len(missing[dir])
			missing[dir] = slices.DeleteFunc(missing[dir], func(name string) bool { return checked[bool](t)(filepath.Match(pattern, name)) })
			if len(missing[dir]) == before {
				t.Errorf("%s has no %s, or the table has it twice", dir, pattern)
			}
		}
		if strings.HasPrefix(forms, "no: ") {
			continue
		}
		for form := range strings.SplitSeq(forms, ", ") {
			if err := checkForm(form, check, strings.ReplaceAll(manual, `\-`, "-")); err != nil {
				t.Errorf("%s = %s: %v", names, form, err)
			}
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(missing)) {
		if len(missing[dir]) > 0 {
			t.Errorf("%s needs a JSON form or a reason for these of %s: %s", featureTable, dir, strings.Join(missing[dir], " "))
		}
	}
}

func checked[T any](t *testing.T) func(T, error) T {
	return func(v T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func checkForm(form string, check Checker, manual string) error {
	name, member, hasMember := strings.Cut(form, ".")
	event, isEvent := strings.CutPrefix(name, "<")
	switch {
	case strings.HasPrefix(form, "--") && !strings.Contains(manual, `\fB`+form+`\f`):
		return errors.New("neither host nor join has this flag")
	case strings.HasPrefix(form, "--"):
		return nil
	case isEvent && hasMember:
		_, err := events.FieldKind(event, []string{member})
		return err
	case isEvent:
		return events.CheckName(event)
	}
	line := fmt.Sprintf(`{"cmd":%q}`, name)
	if hasMember {
		line = fmt.Sprintf(`{"cmd":%q,%q:null}`, name, member)
	}
	if _, err := check(line); err != nil && !strings.HasSuffix(err.Error(), "is missing") { // that comes after the names are checked
		return err
	}
	return nil
}

// exportedNames lists a package's functions, its types' methods, and the fields of some structs.
func exportedNames(t *testing.T, dir string, structs []string) (names []string) {
	positions := token.NewFileSet()
	var files []*ast.File
	for _, path := range checked[[]string](t)(filepath.Glob(filepath.Join("../..", dir, "*.go"))) {
		if !strings.HasSuffix(path, "_test.go") {
			files = append(files, checked[*ast.File](t)(parser.ParseFile(positions, path, nil, parser.ParseComments)))
		}
	}
	pkg := checked[*doc.Package](t)(doc.NewFromFiles(positions, files, dir))
	for _, f := range pkg.Funcs {
		names = append(names, f.Name)
	}
	for _, typ := range pkg.Types {
		for _, f := range typ.Funcs {
			names = append(names, f.Name)
		}
		for _, method := range typ.Methods {
			names = append(names, typ.Name+"."+method.Name)
		}
		for node := range ast.Preorder(typ.Decl) {
			fields, isStruct := node.(*ast.StructType)
			if !isStruct || !slices.Contains(structs, typ.Name) {
				continue
			}
			for _, field := range fields.Fields.List {
				for _, name := range field.Names {
					names = append(names, typ.Name+"."+name.Name)
				}
			}
		}
	}
	return names
}
