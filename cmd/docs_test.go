package cmd

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/p2pnet/p2pnet/internal/scripttest"
)

func readDoc(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestPythonScriptInTheManualDrivesASession(t *testing.T) {
	t.Parallel()
	python, err := exec.Command("python3", "-c", "import sys; print(sys.executable, end='')").Output()
	if err != nil {
		t.Skip("needs python3")
	}
	script := regexp.MustCompile("(?s)```python\n(.*?)```").FindStringSubmatch(readDoc(t, "json.md"))[1]
	host, address := loopbackHost(t)
	cmd := exec.Command(string(python), "-c", script, address, "--bind", "127.0.0.1")
	player := scripttest.Launch(t, cmd)
	host.Await("spawn", "kind=crate", "pos=[1,0,2]")
	host.Await("var", "key=hp", "value=100")
	host.Say("één")
	host.Await("chat", "from=2", "text=ÉÉN")
	host.Say("bye")
	player.MustExit(exitDone)
}

func TestManualNamesEveryCommand(t *testing.T) {
	t.Parallel()
	manual, reference := readDoc(t, "cli.md"), readDoc(t, "json.md")
	for _, cmd := range Tree().Commands() {
		if cmd.IsAvailableCommand() && !strings.Contains(manual, "`"+cmd.Name()+"`") {
			t.Errorf("cli.md lacks the command %s", cmd.Name())
		}
	}
	host, _ := loopbackHost(t)
	host.Say("/help")
	help := host.Await("help", "commands.0.cmd=help")
	for i := 0; ; i++ {
		name, ok := help.Field(fmt.Sprintf("commands.%d.cmd", i))
		if !ok {
			break
		}
		if !strings.Contains(manual, "`/"+strings.Fields(name)[0]) || !strings.Contains(reference, "`"+name+"`") {
			t.Errorf("cli.md or json.md lacks the console's /%s", name)
		}
	}
}
