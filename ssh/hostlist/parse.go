package hostlist

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// maxFaults is how many faults or notes are reported before the rest are left out.
const maxFaults = 20

// A parser gathers the entries of one list into hosts.
type parser struct {
	file    string // empty for a list on the command line
	meaning meaning
	names   int // how many have been read, repeats included
	hosts   []*gathered
	byLogin map[login]*gathered
	notes   []string
	// portNoted keeps a long dmlc file to one note.
	portNoted bool
}

// A login tells hosts apart.
type login struct {
	name, user string
	port       int
}

type gathered struct {
	Host
	slotsKeyLine int // the line that wrote slots=, or 0
}

func parse(text, file string, m meaning) (List, error) {
	p := parser{file: file, meaning: m, byLogin: map[login]*gathered{}}
	text = strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(text)
	var faults []error
	lineNumber := 0
	for line := range strings.Lines(text) {
		lineNumber++
		err := p.readLine(line, lineNumber)
		if err == nil {
			continue
		}
		if len(faults) == maxFaults {
			faults = append(faults, errors.New("and more faults after these"))
			break
		}
		faults = append(faults, fmt.Errorf("%s: %.80q: %w", p.where(lineNumber), strings.TrimSpace(line), err))
	}
	if faults != nil {
		return List{}, errors.Join(faults...)
	}
	return p.list()
}

func (p *parser) where(lineNumber int) string {
	if p.file == "" {
		return "host list"
	}
	return fmt.Sprintf("%s:%d", p.file, lineNumber)
}

func (p *parser) note(format string, args ...any) {
	if len(p.notes) < maxFaults {
		p.notes = append(p.notes, fmt.Sprintf(format, args...))
	}
}

func (p *parser) readLine(line string, lineNumber int) error {
	line, err := withoutComment(strings.Join(strings.Fields(line), " "))
	if err != nil {
		return err
	}
	line = strings.ReplaceAll(strings.ReplaceAll(line, " =", "="), "= ", "=")
	texts := splitOutsideBrackets(line, ',')
	for i := 1; i < len(texts); i++ {
		if _, isIndex := number(strings.TrimSpace(texts[i])); isIndex && strings.Contains(texts[i-1], ":") {
			return errors.New("these look like DeepSpeed's GPU indices; give them to --include, and a count here")
		}
	}
	var previous entry
	for _, text := range texts {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		e, err := parseEntry(text, p.meaning)
		if err != nil {
			return err
		}
		if e.slotsKey && previous.pattern != "" && !previous.Counted {
			p.note("%s: the count applies to %s alone, not to %s", p.where(lineNumber), e.pattern, previous.pattern)
		}
		if err := p.add(e, lineNumber); err != nil {
			return err
		}
		previous = e
	}
	return nil
}

func withoutComment(line string) (string, error) {
	if strings.HasPrefix(line, "#include ") {
		return "", errors.New("pdsh's #include is not supported; paste that file's hosts here")
	}
	line, _, _ = strings.Cut(line, "#")
	line, _, _ = strings.Cut(" "+line, " //")
	if strings.Contains(line, " /*") {
		return "", errors.New("the /* */ comments of Open MPI are not supported; start each line with #")
	}
	return line, nil
}

func (p *parser) add(e entry, lineNumber int) error {
	names, err := e.names(maxNames - p.names)
	if err != nil {
		return err
	}
	p.names += len(names)
	if e.guessedPort && !p.portNoted {
		p.portNoted = true
		p.note("%s: %d is read as the SSH port of %s; write slots=%[2]d if it is a count", p.where(lineNumber), e.Port, e.pattern)
	}
	for _, name := range names {
		if err := checkName(name); err != nil {
			return err
		}
		key := login{strings.ToLower(name), e.User, e.Port}
		known := p.byLogin[key]
		if known == nil {
			known = &gathered{Host: e.Host}
			known.Name = name
			p.byLogin[key], p.hosts = known, append(p.hosts, known)
		} else if err := known.repeat(e); err != nil {
			return err
		}
		if e.slotsKey {
			known.slotsKeyLine = lineNumber
		}
	}
	return nil
}

// repeat adds another mention of a host to its slots.
func (g *gathered) repeat(e entry) error {
	if e.slotsKey && g.slotsKeyLine != 0 {
		return fmt.Errorf("the slots of %s are already set on line %d; keep one of the two", g.Name, g.slotsKeyLine)
	}
	g.Slots, g.Counted = g.Slots+e.Slots, true
	return cmp.Or(
		setOnce(&g.MaxSlots, e.MaxSlots, "max_slots"),
		setOnce(&g.Address, e.Address, "address"),
		setOnce(&g.Python, e.Python, "python"),
		setOnce(&g.Workdir, e.Workdir, "workdir"),
		checkSlots(g.Host),
	)
}

func (p *parser) list() (List, error) {
	var hosts []Host
	for _, g := range p.hosts {
		if g.Slots == 0 {
			p.note("%s is skipped: it has slots=0", g.Name)
			continue
		}
		hosts = append(hosts, g.Host)
	}
	if hosts == nil {
		return List{}, fmt.Errorf("%s names no host with a slot; add a line such as \"lab1 slots=4\"", cmp.Or(p.file, "the host list"))
	}
	return List{Hosts: hosts, Notes: p.notes}, nil
}
