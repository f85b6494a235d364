package tui

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"ranktop/supervisor/snapshot"
)

func number[T int | int64](n T) string { return strconv.FormatInt(int64(n), 10) }

// nonZero leaves a reading that is not known yet blank.
func nonZero(n int) string {
	if n == 0 {
		return ""
	}
	return number(n)
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

// span writes a duration in its two largest units.
func span(d time.Duration) string {
	switch s := int(max(d, 0).Seconds()); {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 86400:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	default:
		return fmt.Sprintf("%dd%02dh", s/86400, s/3600%24)
	}
}

func countdown(deadline *snapshot.Deadline, now time.Time) string {
	if deadline == nil {
		return ""
	}
	return bare(deadline.Name) + " " + remaining(deadline, now)
}

// remaining rounds up, so that "0s" means that the time is over.
func remaining(deadline *snapshot.Deadline, now time.Time) string {
	return span(deadline.At.Sub(now) + time.Second - 1)
}

// size writes bytes as top does: "1.2G".
func size(bytes int64) string {
	if bytes <= 0 {
		return ""
	}
	return strings.TrimSuffix(strings.Replace(humanize.IBytes(uint64(bytes)), " ", "", 1), "iB")
}

// reading writes a metric in at most nine cells.
func reading(value float64) string {
	if magnitude := math.Abs(value); magnitude != 0 && (magnitude < 1e-3 || magnitude >= 1e7) {
		return strconv.FormatFloat(value, 'e', 2, 64)
	} else if magnitude > 0 && magnitude < 1 {
		return strconv.FormatFloat(value, 'f', 4, 64)
	} else if magnitude >= 1e3 || value == math.Trunc(value) {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return fmt.Sprintf("%#.4g", value)
}

// percent rounds down, so that 100% means done.
func percent(share float64) string {
	const roundingError = 1e-9 // 100 * 0.29 is just below 29
	return fmt.Sprintf("%.0f%%", math.Floor(100*min(share, 1)+roundingError))
}

// bar draws a share between 0 and 1.
func bar(share float64, width int, s style) string {
	full := int(min(max(share, 0), 1) * float64(width))
	return s.on(strings.Repeat("━", full)) + faint.on(strings.Repeat("─", width-full))
}

// lasted is the time from start to end, or to now while there is no end.
func lasted(start, end, now time.Time) string {
	if start.IsZero() {
		return ""
	}
	if end.IsZero() {
		end = now
	}
	return span(end.Sub(start))
}

func elapsed(run *snapshot.Header, now time.Time) string {
	if run.State.Over() && run.Ended.IsZero() { // a lost run
		return ""
	}
	return lasted(run.Started, run.Ended, now)
}

// ago gives only the largest unit: "3h ago".
func ago(then, now time.Time) string {
	if then.IsZero() {
		return ""
	}
	age := span(now.Sub(then))
	return age[:strings.IndexAny(age, "dhms")+1] + " ago"
}

func usedOf(used, total int64) string {
	if total <= 0 {
		return size(used)
	}
	return cmp.Or(size(used), "0") + faint.on("/"+size(total))
}
