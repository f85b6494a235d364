package job

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// MaxWorkers is the most workers of one run.
const MaxWorkers = 1 << 17

// Range is a number of workers, or an inclusive range of them. Zero is unset.
type Range struct {
	Min int `json:"min"`
	Max int `json:"max"`
}

func parseRange(text, separator string, most int) (Range, bool) {
	low, high, isRange := strings.Cut(text, separator)
	if !isRange {
		high = low
	}
	first, errFirst := strconv.Atoi(low)
	last, errLast := strconv.Atoi(high)
	return Range{first, last}, errFirst == nil && errLast == nil && 1 <= first && first <= last && last <= most
}

func (r Range) format(separator string) string {
	switch {
	case r.Max == 0:
		return ""
	case r.Min == r.Max:
		return strconv.Itoa(r.Max)
	}
	return fmt.Sprint(r.Min, separator, r.Max)
}

// Set implements pflag.Value.
func (r *Range) Set(text string) error {
	parsed, ok := parseRange(text, ":", MaxWorkers)
	if !ok {
		return fmt.Errorf("write a number from 1 to %d, or MIN:MAX", MaxWorkers)
	}
	*r = parsed
	return nil
}

func (r *Range) String() string { return r.format(":") }

// Type implements pflag.Value.
func (*Range) Type() string { return "range" }

// Ports is a Range of TCP ports.
type Ports Range

// Set implements pflag.Value.
func (p *Ports) Set(text string) error {
	parsed, ok := parseRange(text, "-", math.MaxUint16)
	if !ok {
		return errors.New("write a port from 1 to 65535, or a range such as 29500-29510")
	}
	*p = Ports(parsed)
	return nil
}

func (p *Ports) String() string { return Range(*p).format("-") }

// Type implements pflag.Value.
func (*Ports) Type() string { return "ports" }

// Count is a number that knows whether the user chose it.
type Count struct {
	N      int  `json:"n"`
	Chosen bool `json:"chosen,omitempty"`
}

// Set implements pflag.Value.
func (c *Count) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return errors.New("write a whole number, 0 or more")
	}
	*c = Count{n, true}
	return nil
}

func (c *Count) String() string { return strconv.Itoa(c.N) }

// Type implements pflag.Value.
func (*Count) Type() string { return "count" }

// Timeout is a duration that knows whether the user chose it. A default yields
// to a worker that is visibly working; a chosen one does not.
type Timeout struct {
	Duration time.Duration `json:"nanoseconds"`
	Chosen   bool          `json:"chosen,omitempty"`
}

const maxDuration = 10 * 365 * 24 * time.Hour

// ParseDuration reads Go's durations, days, and a bare number as seconds.
func ParseDuration(text string) (time.Duration, error) {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	text = strings.ToLower(text)
	if count, isDays := strings.CutSuffix(text, "d"); isDays {
		if days, err := strconv.ParseFloat(count, 64); err == nil {
			text = strconv.FormatFloat(24*days, 'f', -1, 64) + "h"
		}
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || d > maxDuration {
		return 0, errors.New("write a time such as 90s, 5m, 1h30m or 7d")
	}
	return d, nil
}

// Set implements pflag.Value.
func (t *Timeout) Set(text string) (err error) {
	t.Duration, err = ParseDuration(text)
	t.Chosen = true
	return err
}

func (t *Timeout) String() string {
	if t.Duration == 0 {
		return "0"
	}
	return FormatDuration(t.Duration)
}

// Type implements pflag.Value.
func (*Timeout) Type() string { return "time" }

// FormatDuration writes a duration as people do: "5m", "1h30m", "2.5s".
func FormatDuration(d time.Duration) string {
	switch {
	case d >= 10*time.Second:
		d = d.Round(time.Second)
	case d >= time.Second:
		d = d.Round(100 * time.Millisecond)
	default:
		d = d.Round(time.Millisecond)
	}
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// Size is a number of bytes.
type Size int64

// Set implements pflag.Value. As schedulers do, it takes G and GB for GiB.
func (s *Size) Set(text string) error {
	if strings.Contains(text, ",") { // humanize would take 1,5G for 15G
		return errors.New("write a size without a comma, such as 1.5G or 1500M")
	}
	unit := strings.TrimRight(strings.ToLower(text), "ib")
	bytes, err := humanize.ParseBytes(unit + "ib")
	if err != nil {
		bytes, err = humanize.ParseBytes(text)
	}
	if err != nil || bytes < 1<<20 || bytes > math.MaxInt64 {
		return errors.New("write a size of at least 1M with its unit, such as 512M or 8G")
	}
	*s = Size(bytes)
	return nil
}

func (s Size) String() string {
	if s == 0 {
		return ""
	}
	return humanize.IBytes(uint64(s))
}

// Type implements pflag.Value.
func (*Size) Type() string { return "size" }

// Choice is one of a few words.
type Choice struct {
	value   *string
	Choices []string
}

// Set implements pflag.Value.
func (c *Choice) Set(text string) error {
	if text = strings.ToLower(text); !slices.Contains(c.Choices, text) {
		return fmt.Errorf("choose one of %s%s", strings.Join(c.Choices, ", "), Suggest(text, c.Choices))
	}
	*c.value = text
	return nil
}

func (c *Choice) String() string { return *c.value }

// Type implements pflag.Value.
func (*Choice) Type() string { return "choice" }

// Straggler fails a worker over after Steps steps longer than Limit.
type Straggler struct {
	Limit time.Duration `json:"nanoseconds"`
	Steps int           `json:"steps"`
}

// Set implements pflag.Value.
func (s *Straggler) Set(text string) error {
	limit, count, counted := strings.Cut(strings.ToLower(text), "x")
	if !counted {
		count = "3"
	}
	d, errLimit := ParseDuration(limit)
	n, errCount := strconv.Atoi(count)
	if errLimit != nil || errCount != nil || d == 0 || n < 1 {
		return errors.New("write a time, or a time and a number of steps: 30s or 30sx5")
	}
	*s = Straggler{d, n}
	return nil
}

func (s *Straggler) String() string {
	if s.Steps == 0 {
		return ""
	}
	return fmt.Sprintf("%sx%d", FormatDuration(s.Limit), s.Steps)
}

// Type implements pflag.Value.
func (*Straggler) Type() string { return "straggler" }

// Chaos is the chance, per worker and second, of a kill and of a freeze.
type Chaos struct {
	Kill   float64       `json:"kill,omitempty"`
	Stop   float64       `json:"stop,omitempty"`
	Freeze time.Duration `json:"freeze,omitempty"` // how long a stop lasts
	Seed   uint64        `json:"seed"`
}

// On reports whether any fault can happen.
func (c Chaos) On() bool { return c.Kill > 0 || c.Stop > 0 }

// Set implements pflag.Value.
func (c *Chaos) Set(text string) error {
	parsed := Chaos{Freeze: 2 * time.Second, Seed: rand.Uint64N(1_000_000)}
	chance := func(value string) (float64, error) {
		p, err := strconv.ParseFloat(value, 64)
		if err != nil || !(p >= 0 && p <= 1) {
			return 0, errors.New("a chance lies between 0 and 1")
		}
		return p, nil
	}
	for field := range strings.SplitSeq(text, ",") {
		var err error
		switch name, value, _ := strings.Cut(strings.TrimSpace(field), "="); strings.ToLower(name) {
		case "kill":
			parsed.Kill, err = chance(value)
		case "stop":
			parsed.Stop, err = chance(value)
		case "freeze":
			parsed.Freeze, err = ParseDuration(value)
		case "seed":
			if parsed.Seed, err = strconv.ParseUint(value, 10, 64); err != nil {
				err = errors.New("a seed is a whole number")
			}
		default:
			err = errors.New("the settings are kill, stop, freeze and seed")
		}
		if err != nil {
			return fmt.Errorf("%q: %w", field, err)
		}
	}
	*c = parsed
	return nil
}

func (c *Chaos) String() string {
	if !c.On() {
		return ""
	}
	return fmt.Sprintf("kill=%g,stop=%g,freeze=%s,seed=%d", c.Kill, c.Stop, FormatDuration(c.Freeze), c.Seed)
}

// Type implements pflag.Value.
func (*Chaos) Type() string { return "chaos" }
