package scenario

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

type junitCounts struct {
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Skipped  int    `xml:"skipped,attr"`
	Time     string `xml:"time,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Timestamp string      `xml:"timestamp,attr"`
	Cases     []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    string        `xml:"time,attr"`
	File    string        `xml:"file,attr,omitempty"`
	Line    int           `xml:"line,attr,omitempty"`
	Failure *junitMessage `xml:"failure"`
	Skipped *junitMessage `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// writeJUnit makes a suite of each scenario, and a case of each peer. Without a path it does nothing.
func writeJUnit(path string, reports []report) error {
	if path == "" {
		return nil
	}
	all := junitSuites{junitCounts: countsOf(reports...)}
	for _, r := range reports {
		suite := junitSuite{Name: r.name, junitCounts: countsOf(r), Timestamp: r.began.UTC().Format("2006-01-02T15:04:05")}
		for _, one := range r.results {
			suite.Cases = append(suite.Cases, caseOf(r.name, one))
		}
		all.Suites = append(all.Suites, suite)
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o755)
	}
	if err == nil {
		err = os.WriteFile(path, []byte(xml.Header+string(text)+"\n"), 0o644)
	}
	if err != nil {
		return fmt.Errorf("cannot write the JUnit report: %w", err)
	}
	return nil
}

func seconds(millis float64) string { return fmt.Sprintf("%.3f", millis/1000) }

func countsOf(reports ...report) junitCounts {
	s := summarize(reports)
	return junitCounts{Tests: s.Passed + s.Failed + s.Stopped, Failures: s.Failed, Skipped: s.Stopped, Time: seconds(s.Duration)}
}

func caseOf(suite string, r result) junitCase {
	c := junitCase{Name: r.Peer, Class: suite, Time: seconds(r.Duration), File: r.File, Line: r.Line}
	switch r.Status {
	case failed:
		c.Failure = &junitMessage{r.Message, r.where() + ": " + r.Message}
	case stopped:
		c.Skipped = &junitMessage{Message: "the scenario ended before this peer had finished"}
	case passed:
	}
	if r.Log != "" { // in the form in which Jenkins and GitLab link to files
		c.Output = "[[ATTACHMENT|" + strings.Join(append([]string{r.Log}, r.Captures...), "]]\n[[ATTACHMENT|") + "]]"
	}
	return c
}
