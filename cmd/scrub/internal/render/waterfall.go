package render

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scrub/scrub/internal/textout"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	red = "\x1b[31m"
	// The bars take an eighth of a terminal's width, between these bounds.
	narrowestBar, widestBar = 8, 24
	deepestIndent           = 12
)

// waterfall draws a timeline. With a width, it is for a terminal: cut to fit, and in colour.
func waterfall(t *scrubv1.Timeline, width int) string {
	hostWidth, barWidth := len("host"), widestBar
	if width > 0 {
		barWidth = min(max(width/8, narrowestBar), widestBar)
	}
	var services []string
	for _, e := range t.GetEvents() {
		hostWidth, services = max(hostWidth, textout.Width(textout.Safe(e.GetHost()))), append(services, e.GetService())
	}
	var b strings.Builder
	add := func(style, text string) {
		if text = textout.Safe(text); width > 0 {
			if text = textout.Truncate(text, width-1); style != "" {
				text = styled(style, text)
			}
		}
		b.WriteString(text + "\n")
	}
	line := func(at, took, bar, host, mark, what string) string {
		host = textout.Safe(host)
		return fmt.Sprintf("%7s %7s  %s  %s%*s %1s %s", at, took, bar, host, hostWidth-textout.Width(host), "", mark, what)
	}
	add(bold, strings.Join([]string{
		"request " + t.GetRequestId(), t.GetStart().AsTime().Format("15:04:05.000 UTC"),
		inMilliseconds(t.GetDuration().AsDuration()) + " ms", strings.Join(sortedSet(services), ", "),
	}, separator))
	add(faint, line("at ms", "took", strings.Repeat(" ", barWidth), "host", "", "event"))
	for _, e := range t.GetEvents() {
		var took, mark, style string
		if e.GetDuration() != nil {
			took = inMilliseconds(e.GetDuration().AsDuration())
		}
		if e.GetMatched() {
			mark = "*"
		}
		if e.GetFailed() {
			style = red
		}
		add(style, line(inMilliseconds(e.GetOffset().AsDuration()), took, bar(e, t.GetDuration().AsDuration(), barWidth), e.GetHost(), mark, eventText(e)))
	}
	if c := t.GetCompleteness(); !c.GetComplete() {
		b.WriteString(textout.SafeLines("this timeline may lack events" + indented(whyIncomplete(c)) + "\n"))
	}
	return b.String() + "\n"
}

func inMilliseconds(d time.Duration) string { return strconv.FormatFloat(milliseconds(d), 'f', 1, 64) }

// bar shows where in the whole an event lies. A served call is solid, and an outgoing one light.
func bar(e *scrubv1.TimelineEvent, whole time.Duration, width int) string {
	cell := func(at time.Duration) int {
		return min(max(int(float64(at)/float64(max(whole, 1))*float64(width)), 0), width-1)
	}
	start, symbol := e.GetOffset().AsDuration(), "█"
	first, last := cell(start), cell(start+max(e.GetDuration().AsDuration(), 0))
	if e.GetDuration() == nil {
		symbol = "·"
	} else if isOutgoing(e) {
		symbol = "░"
	}
	return strings.Repeat(" ", first) + strings.Repeat(symbol, last-first+1) + strings.Repeat(" ", width-last-1)
}

func isOutgoing(e *scrubv1.TimelineEvent) bool {
	return e.GetDuration() != nil && strings.HasSuffix(e.GetStream(), ".client")
}

// eventText puts what matters most first, since a narrow terminal cuts the end.
func eventText(e *scrubv1.TimelineEvent) string {
	title := e.GetTitle()
	if strings.HasPrefix(e.GetStream(), "grpc.") && e.GetDuration() != nil {
		title = strings.TrimPrefix(title[strings.LastIndex(title, ".")+1:], "/") // without its package
	}
	words := []string{title, e.GetOutcome()}
	if isOutgoing(e) {
		words = append([]string{"→"}, words...)
	} else if e.GetDuration() == nil {
		slices.Reverse(words)
	}
	text := strings.Repeat(" ", min(int(e.GetDepth()), deepestIndent)) + strings.TrimSpace(strings.Join(words, " "))
	gap := "  "
	for _, name := range slices.Sorted(maps.Keys(e.GetFields())) {
		value := readable(e.GetFields()[name], floatDigits)
		if _, isText := e.GetFields()[name].GetKind().(*scrubv1.Value_String_); isText && (value == "" || strings.ContainsAny(value, ` ="`)) {
			value = strconv.Quote(value)
		}
		text, gap = text+gap+name+"="+value, " "
	}
	return text
}
