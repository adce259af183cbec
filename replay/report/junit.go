package report

import (
	"encoding/xml"
	"io"
	"strings"

	"github.com/scrub/scrub/internal/textout"
	"github.com/scrub/scrub/replay/score"
)

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Seconds  float64     `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
	Out      string      `xml:"system-out"`
}

type junitCase struct {
	Class   string     `xml:"classname,attr"`
	Name    string     `xml:"name,attr"`
	Failure *junitNote `xml:"failure"`
	Error   *junitNote `xml:"error"`
	Skipped *junitNote `xml:"skipped"`
	Out     string     `xml:"system-out,omitempty"`
}

type junitNote struct {
	Type    string `xml:"type,attr,omitempty"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes a test case for each endpoint. The cases agree with the
// run's own check: if it passes by its least score, no case fails, and if it is
// incomplete, one more case says so.
func (r *Report) WriteJUnit(w io.Writer) error {
	const class = "scrub.replay"
	suite := junitSuite{Name: "scrub replay", Seconds: r.Seconds, Out: textout.SafeLines(strings.Join(append(r.accounts(), r.Outcome()), "\n"))}
	for _, e := range r.Endpoints {
		c := junitCase{Class: class, Name: textout.Safe(e.Name)}
		var details lines
		details.addProblems(e, maxProblems, maxExamples, maxDiffs)
		switch {
		case e.Failed() > 0 && r.Failure != "":
			c.Failure = &junitNote{e.Verdict.String(), e.verdictsText(), details.String()}
			suite.Failures++
		case e.Verdict == score.Unscored:
			c.Skipped = &junitNote{Message: "no usable history"}
			suite.Skipped++
		default:
			c.Out = details.String()
		}
		suite.Cases = append(suite.Cases, c)
	}
	if r.Failure != "" && suite.Failures == 0 {
		suite.Cases = append(suite.Cases, junitCase{Class: class, Name: "score", Failure: &junitNote{Message: textout.Safe(r.Failure)}})
		suite.Failures++
	}
	if len(r.Incomplete) > 0 {
		note := &junitNote{"incomplete", textout.Safe(r.Incomplete[0]), textout.SafeLines(strings.Join(r.Incomplete, "\n"))}
		suite.Cases = append(suite.Cases, junitCase{Class: class, Name: "complete", Error: note})
		suite.Errors++
	}
	suite.Tests = len(suite.Cases)
	data, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   junitSuite
	}{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, xml.Header+string(data)+"\n")
	return err
}
