package job

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/pflag"
)

const (
	maxFileBytes = 256 << 10
	// maxFaults is how many are reported. Finding the line of each takes a pass over the file.
	maxFaults = 20
)

// ReadFile applies a job file to the flags that were declared with Spec.Flags
// and parsed. What the command line has set stays.
func (s *Spec) ReadFile(path string, flags *pflag.FlagSet) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot read the job file: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return fmt.Errorf("cannot read the job file: %w", err)
	}
	if len(text) > maxFileBytes {
		return fmt.Errorf("%s is over 256 KiB, so it is no job file", path)
	}
	return s.readText(path, text, flags)
}

func (s *Spec) readText(path string, text []byte, flags *pflag.FlagSet) error {
	if bytes.IndexByte(text, 0) >= 0 {
		return fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", path)
	}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	r := fileReader{path: path, lines: strings.Split(string(text), "\n")}
	var table map[string]any
	if err := toml.Unmarshal(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), &table); err != nil {
		return r.syntaxError(err)
	}
	for key, value := range table {
		if name := canonical(key); name == "role" || name == "roles" {
			delete(table, key)
			s.Roles = append(s.Roles, r.roles(key, value)...)
		}
	}
	if command := r.apply(table, flags, 0); len(s.Command) == 0 {
		s.Command = command
	}
	return errors.Join(r.faults...)
}

func canonical(key string) string { return strings.ReplaceAll(strings.ToLower(key), "_", "-") }

type fileReader struct {
	path   string
	lines  []string
	faults []error
}

func (r *fileReader) syntaxError(err error) error {
	where, advice := r.path, `write TOML, one setting a line, as in n = 4 or grace = "30s"`
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		where = fmt.Sprintf("%s:%d", r.path, line)
		// These come with text from a web page, and look like the plain ones.
		if strings.ContainsAny(r.lines[min(line, len(r.lines))-1], "\u00a0“”‘’") {
			advice = "the line has a no-break space or curly quotes; type plain ones"
		}
	}
	return fmt.Errorf("%s: %s; %s", where, strings.TrimPrefix(err.Error(), "toml: "), advice)
}

// lineOf finds the first line after the given one that sets a key or opens its table, or 0.
func (r *fileReader) lineOf(key string, after int) int {
	for i := after; i < len(r.lines); i++ {
		rest, found := strings.CutPrefix(strings.TrimLeft(r.lines[i], " \t[\"'"), key)
		if rest = strings.TrimLeft(rest, " \t\"'"); found && strings.IndexAny(rest, "=].") == 0 {
			return i + 1
		}
	}
	return 0
}

func (r *fileReader) fault(key string, after int, err error) {
	where := r.path
	if line := r.lineOf(key, after); line > 0 {
		where = fmt.Sprintf("%s:%d", r.path, line)
	}
	r.faults = append(r.faults, fmt.Errorf("%s: %s: %w", where, key, err))
}

func (r *fileReader) roles(key string, value any) (roles []RoleSpec) {
	tables, _ := value.([]any)
	if len(tables) == 0 {
		r.fault(key, 0, errors.New("write each role as a [[role]] table"))
	}
	line := 0
	for _, item := range tables {
		table, _ := item.(map[string]any)
		line = r.lineOf(key, line)
		var role RoleSpec
		flags := pflag.NewFlagSet("role", pflag.ContinueOnError)
		role.flags(flags)
		role.Command = r.apply(table, flags, line)
		roles = append(roles, role)
	}
	return roles
}

// apply sets flags from a table that starts after a line, and returns its command.
func (r *fileReader) apply(table map[string]any, flags *pflag.FlagSet, after int) (command []string) {
	seen := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		if len(r.faults) >= maxFaults {
			break
		}
		name, value := canonical(key), table[key]
		flag := flags.Lookup(name)
		if len(key) == 1 {
			flag = cmp.Or(flags.ShorthandLookup(key), flags.ShorthandLookup(name))
		}
		if flag != nil {
			name = flag.Name
		}
		var err error
		switch {
		case seen[name] != "":
			err = fmt.Errorf("%s says the same; keep one", seen[name])
		case name == "command":
			command, err = commandOf(value)
		case flag == nil || name == "job" || name == "help":
			err = errors.New("unknown key" + Suggest(strings.ReplaceAll(name, "-", "_"), keysOf(flags)))
		case name == "env" && strayKey(value, flags) != "":
			err = fmt.Errorf("%s stands within this table, where it would be a variable; move it above the table", strayKey(value, flags))
		default:
			err = set(flag, value)
		}
		if seen[name] = key; err != nil {
			r.fault(key, after, err)
		}
	}
	return command
}

// strayKey returns a setting that has slipped into a table of variables, as one added at a file's end does.
func strayKey(value any, flags *pflag.FlagSet) string {
	table, _ := value.(map[string]any)
	for _, key := range append(keysOf(flags), "n") {
		if _, found := table[key]; found {
			return key
		}
	}
	return ""
}

func keysOf(flags *pflag.FlagSet) []string {
	keys := []string{"command"}
	flags.VisitAll(func(flag *pflag.Flag) { keys = append(keys, strings.ReplaceAll(flag.Name, "-", "_")) })
	return keys
}

func commandOf(value any) ([]string, error) {
	if line, isText := value.(string); isText {
		return ShellCommand(line), nil
	}
	if _, isList := value.([]any); !isList {
		return nil, errors.New(`write a list of words, such as ["python", "train.py"]`)
	}
	return wordsOf(value)
}

// wordsOf turns a value into what a flag would be given: one word, or one for each item.
func wordsOf(value any) (words []string, err error) {
	scalar := func(prefix string, value any) {
		switch value.(type) {
		case string, int64, float64, bool:
			words = append(words, prefix+fmt.Sprint(value))
		default:
			err = errors.New("write text, a number or a flat list of them")
		}
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			scalar("", item)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			scalar(name+"=", value[name])
		}
	default:
		scalar("", value)
	}
	return words, err
}

func set(flag *pflag.Flag, value any) error {
	words, err := wordsOf(value)
	if err != nil {
		return err
	}
	list, isList := flag.Value.(pflag.SliceValue)
	switch {
	case flag.Changed && flag.Name == "env":
		return list.Replace(append(words, list.GetSlice()...)) // flags win variable by variable
	case flag.Changed:
		return nil
	case !isList:
		if _, several := value.([]any); several && slices.Contains([]string{"master", "via", string(StopWorker)}, flag.Name) {
			words = []string{QuoteAll(words)}
		}
		words = []string{strings.Join(words, ",")}
	}
	for _, word := range words {
		if err := flag.Value.Set(word); err != nil {
			return fmt.Errorf("%q: %w", word, Unwrapped(err))
		}
	}
	return nil
}

// Unwrapped puts strconv's errors into words for the user.
func Unwrapped(err error) error {
	var number *strconv.NumError
	if !errors.As(err, &number) {
		return err
	}
	if number.Func == "ParseBool" {
		return errors.New("write true or false")
	}
	return errors.New("write a number")
}
