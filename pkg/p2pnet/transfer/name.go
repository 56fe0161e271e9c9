package transfer

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"
	"unicode"
)

// These leave room for a number within the 255 bytes that file systems allow.
const (
	maxStem      = 200
	maxExtension = 32
)

// deviceName matches what Windows takes for a device, in any folder and with any extension.
var deviceName = regexp.MustCompile(`(?i)^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)`)

// safeName turns a sender's name into that of a plain, visible file. It gives the same result on every platform.
func safeName(name string) string {
	name = strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) || strings.ContainsRune(`<>:"|?*`, r) {
			return '_'
		}
		return r
	}, name[strings.LastIndexAny(name, `/\`)+1:])
	name = strings.TrimLeft(name, ". -") // A dot would hide the file, and a hyphen makes it look like a flag.
	stem, extension := splitName(strings.TrimRight(name, ". "))
	name = cmp.Or(strings.TrimRight(clip(stem, maxStem)+extension, ". "), "file")
	if deviceName.MatchString(name) {
		return "_" + name
	}
	return name
}

func splitName(name string) (stem, extension string) {
	extension = path.Ext(name)
	if len(extension) > maxExtension {
		return name, ""
	}
	return strings.TrimSuffix(name, extension), extension
}

// numbered returns the nth choice for a name: map.bin, map-2.bin and so on.
func numbered(name string, n int) string {
	if n == 1 {
		return name
	}
	stem, extension := splitName(name)
	return fmt.Sprintf("%s-%d%s", stem, n, extension)
}
