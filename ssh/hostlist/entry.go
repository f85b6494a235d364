package hostlist

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"
)

// meaning is what the number after a host stands for.
type meaning int

const (
	bySize meaning = iota
	slotCount
	sshPort
	listeningPort
)

// Without a format, "host:N" is a count up to here, and a port from there.
const (
	largestLikelyCount = 128
	smallestLikelyPort = 1024
)

// Formats lists the values of Source.Format.
func Formats() []string {
	return []string{"auto", "openmpi", "mpich", "horovod", "deepspeed", "pbs", "pdsh", "dmlc", "lightgbm"}
}

func meaningIn(format string) (meaning, error) {
	switch format = strings.ToLower(format); {
	case format == "openmpi", format == "mpich", format == "horovod":
		return slotCount, nil
	case format == "dmlc":
		return sshPort, nil
	case format == "lightgbm":
		return listeningPort, nil
	case format == "", slices.Contains(Formats(), format):
		return bySize, nil
	}
	return 0, fmt.Errorf("unknown host format %q; choose one of %s", format, strings.Join(Formats(), ", "))
}

// An entry is one host pattern with its keys: "u@n[1-4]:2 port=2222".
type entry struct {
	Host        // all but the name
	pattern     string
	slotsKey    bool // slots= was written
	guessedPort bool // the port was told from a count by its size alone
}

func parseEntry(text string, m meaning) (entry, error) {
	var e entry
	words := splitOutsideBrackets(text, ' ')
	suffix, hasSuffix, err := e.readHost(words[0])
	if err != nil {
		return e, err
	}
	for _, word := range words[1:] {
		if err := e.readKey(word, m); err != nil {
			return e, err
		}
	}
	if hasSuffix {
		if err := e.readSuffix(suffix, m); err != nil {
			return e, err
		}
	}
	if !e.Counted {
		e.Slots, e.Counted = max(1, e.MaxSlots), e.MaxSlots != 0
	}
	return e, checkSlots(e.Host)
}

// readHost takes the user and pattern of "user@pattern:suffix".
func (e *entry) readHost(word string) (suffix string, hasSuffix bool, err error) {
	if err := foreignFeature(word); err != nil {
		return "", false, err
	}
	if at := strings.LastIndexByte(word, '@'); at >= 0 {
		if err := e.setUser(word[:at]); err != nil {
			return "", false, err
		}
		word = word[at+1:]
	}
	e.pattern, suffix, hasSuffix = cutSuffix(word)
	return suffix, hasSuffix, nil
}

// cutSuffix cuts at the first colon that is no part of an IPv6 address.
func cutSuffix(word string) (pattern, suffix string, found bool) {
	if isIPv6(word) {
		return word, "", false
	}
	pattern = splitOutsideBrackets(word, ':')[0]
	suffix, found = strings.CutPrefix(word[len(pattern):], ":")
	if strings.HasPrefix(pattern, "[") && strings.HasSuffix(pattern, "]") && strings.Contains(pattern, ":") {
		pattern = pattern[1 : len(pattern)-1]
	}
	return pattern, suffix, found
}

func (e *entry) names(limit int) ([]string, error) {
	if strings.Contains(e.pattern, ":") && !isIPv6(e.pattern) {
		return nil, fmt.Errorf("%.60q is not an IPv6 address", e.pattern)
	}
	return expand(e.pattern, limit)
}

func foreignFeature(word string) error {
	switch word[0] {
	case '^':
		return errors.New(`"^" excludes a host in Open MPI and reads a file in pdsh; use --exclude or --hostfile`)
	case '-':
		return errors.New(`"-" excludes a host in pdsh; use --exclude`)
	case '+':
		return errors.New(`the relative hosts of Open MPI are not supported; write the host's name`)
	case '@':
		return errors.New("ClusterShell's groups are not supported; write what `nodeset -f @group` prints")
	}
	prefix, rest, found := strings.Cut(word, ":")
	if _, isNumber := number(rest); found && !isNumber && slices.Contains([]string{"ssh", "rsh", "exec", "mrsh"}, prefix) {
		return fmt.Errorf("pdsh's transport prefixes and URLs are not supported; leave out %q", prefix+":")
	}
	return nil
}

func (e *entry) readSuffix(suffix string, m meaning) error {
	n, ok := number(suffix)
	if !ok || n < 1 || n > 65535 {
		return fmt.Errorf("%.20q is neither a count nor a port; write slots=N or port=N", ":"+suffix)
	}
	switch {
	case m == listeningPort: // ranktop chooses the workers' ports
	case e.slotsKey || m == sshPort:
		return setOnce(&e.Port, n, "port")
	case m == slotCount, n <= largestLikelyCount && n != 22:
		e.Slots, e.Counted = n, true
	case n >= smallestLikelyPort:
		e.guessedPort = e.Port == 0
		return setOnce(&e.Port, n, "port")
	default:
		return fmt.Errorf("is %d a count of slots or an SSH port? Write slots=%[1]d or port=%[1]d, or name the format (mpich, dmlc)", n)
	}
	return nil
}

func (e *entry) readKey(word string, m meaning) error {
	key, value, isKey := strings.Cut(word, "=")
	if !isKey {
		return strayWord(word, m)
	}
	switch strings.ReplaceAll(strings.ToLower(key), "-", "_") {
	case "slots", "cpu", "count":
		n, err := readCount(key, value, 0)
		if err == nil && e.slotsKey && n != e.Slots {
			err = fmt.Errorf("slots is both %d and %d; keep one", e.Slots, n)
		}
		e.Slots, e.Counted, e.slotsKey = n, true, true
		return err
	case "max_slots", "slots_max", "max_cpu", "cpu_max", "max_count", "count_max":
		n, err := readCount(key, value, 1)
		return cmp.Or(err, setOnce(&e.MaxSlots, n, "max_slots"))
	case "port":
		n, ok := number(value)
		if !ok || n < 1 || n > 65535 {
			return fmt.Errorf("%.20q is not a port from 1 to 65535", value)
		}
		return setOnce(&e.Port, n, "port")
	case "user", "username", "user_name":
		return e.setUser(value)
	case "address", "ifhn":
		return cmp.Or(checkName(value), setOnce(&e.Address, value, "address"))
	case "python":
		return cmp.Or(checkPath(key, value), setOnce(&e.Python, value, "python"))
	case "workdir":
		return cmp.Or(checkPath(key, value), setOnce(&e.Workdir, value, "workdir"))
	}
	return unknownKey(key)
}

// strayWord judges a word after the host that is no key=value.
func strayWord(word string, m meaning) error {
	n, isNumber := number(word)
	switch {
	case !isNumber:
		return fmt.Errorf("%.40q is not key=value; put a comma or a new line between hosts", word)
	case m != listeningPort:
		return fmt.Errorf("is %d a LightGBM listening port or a count? Write slots=%[1]d, or name the format (lightgbm)", n)
	}
	return nil
}

func unknownKey(key string) error {
	known := []string{"slots", "max_slots", "port", "user", "address", "python", "workdir"}
	for _, candidate := range known {
		if oneEditApart(strings.ToLower(key), candidate) {
			return fmt.Errorf("unknown key %q; did you mean %q?", key, candidate)
		}
	}
	return fmt.Errorf("unknown key %.40q; the keys are %s", key, strings.Join(known, ", "))
}

// oneEditApart reports whether a and b differ in a letter, or in two that are swapped.
func oneEditApart(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) <= 1 && len(b) <= 1 || len(a) == 2 && b == string([]byte{a[1], a[0]})
}

func readCount(key, value string, least int) (int, error) {
	n, ok := number(value)
	if !ok || n < least || n > maxCount {
		return 0, fmt.Errorf("%.20q is not a count; %s takes %d to %d", value, key, least, maxCount)
	}
	return n, nil
}

// setOnce fills a field, unless it already holds something else.
func setOnce[T comparable](field *T, value T, what string) error {
	var unset T
	if *field != unset && value != unset && *field != value {
		return fmt.Errorf("%s is both %v and %v; keep one", what, *field, value)
	}
	*field = cmp.Or(*field, value)
	return nil
}

func (e *entry) setUser(user string) error {
	// Directory services make users such as ada@lab.example.
	if !isPlainWord(user, "@") {
		return fmt.Errorf("%.40q is not a user name", user)
	}
	return setOnce(&e.User, user, "user")
}

func checkSlots(h Host) error {
	switch {
	case h.MaxSlots != 0 && h.Slots > h.MaxSlots:
		return fmt.Errorf("slots (%d) exceeds max_slots (%d)", h.Slots, h.MaxSlots)
	case h.Slots > maxCount:
		return fmt.Errorf("a host has at most %d slots", maxCount)
	}
	return nil
}

func checkPath(key, path string) error {
	if path == "" || strings.ContainsAny(path, `"'`) || strings.ContainsFunc(path, unicode.IsControl) {
		return fmt.Errorf("%s takes a path with no spaces, commas or quotes", key)
	}
	return nil
}

func checkName(name string) error {
	if len(name) > maxNameBytes {
		return errTooLong
	}
	if _, isNumber := number(name); isNumber || !isPlainWord(name, "") && !isIPv6(name) {
		return fmt.Errorf("%.60q is not a host name", name)
	}
	return nil
}

func isIPv6(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && address.Is6() && (address.Zone() == "" || isPlainWord(address.Zone(), ""))
}

// isPlainWord reports whether text can be taken for neither an option nor shell syntax.
func isPlainWord(text, extra string) bool {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return text != "" && text[0] != '-' && strings.Trim(text, plain+extra) == ""
}
