// Package secrets takes passwords and tokens out of what is stored or shown.
package secrets

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Mask stands where a secret was.
const Mask = "<hidden>"

// Named reports whether a variable's or flag's name suggests a secret.
func Named(name string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r < 'a' || r > 'z' })
	for i, word := range words {
		switch word {
		case "token":
			// Language models have pad_token and token_budget; HF_TOKEN ends in it.
			if i == len(words)-1 && (i == 0 || !slices.Contains([]string{"pad", "eos", "bos", "unk", "mask", "sep", "cls", "per"}, words[i-1])) {
				return true
			}
		case "key":
			if i == len(words)-1 && (name == strings.ToUpper(name) || i == 0) ||
				i > 0 && slices.Contains([]string{"api", "access", "private", "wandb", "license"}, words[i-1]) {
				return true
			}
		case "apikey", "accesstoken", "authtoken", "auth", "authorization", "credential", "credentials", "cookie", "jwt", "pass", "passphrase", "pat", "webhook", "dsn":
			return true
		}
		if strings.Contains(word, "secret") || strings.Contains(word, "passw") {
			return true
		}
	}
	return false
}

var (
	wellKnown = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\b(?:hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox[abp]-|AKIA|eyJ)[A-Za-z0-9_.-]{16,}`)
	})
	urlPassword = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(://[^/\s:@]*:)([^/\s@]+)@`) })
	// label matches up to the value of "--name value", "name=value" or "name: value".
	label = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(--[\w.-]+) +["']?|([\w.-]+)["']?(?:=|: ) *["']?(?:Bearer )?`)
	})
)

// Text masks what looks like a secret in a line of text or a shell command.
func Text(text string) string { return maskText(text, func(string) {}) }

// maskText tells found of each value that it masks.
func maskText(text string, found func(string)) string {
	mask := func(value string) string {
		if value != Mask {
			found(value)
		}
		return Mask
	}
	if len(text) >= len("hf_")+16 {
		text = wellKnown().ReplaceAllStringFunc(text, mask)
	}
	if strings.Contains(text, "://") {
		text = urlPassword().ReplaceAllStringFunc(text, func(match string) string {
			part := urlPassword().FindStringSubmatch(match)
			return part[1] + mask(part[2]) + "@"
		})
	}
	if !strings.ContainsAny(text, "=: ") {
		return text
	}
	var masked strings.Builder
	for {
		at := label().FindStringSubmatchIndex(text)
		if at == nil {
			return masked.String() + text
		}
		isFlag := at[2] >= 0
		name, head, rest := text[max(at[2], at[4]):max(at[3], at[5])], text[:at[1]], text[at[1]:]
		masked.WriteString(head)
		// The value of any other name is searched in turn, as in --env=HF_TOKEN=….
		if text = rest; Named(name) {
			if value := valueAfter(head, rest, isFlag); value != "" {
				masked.WriteString(mask(value))
				text = rest[len(value):]
			}
		}
	}
}

// valueAfter returns the value with which rest starts. One in quotes may hold spaces.
func valueAfter(head, rest string, isFlag bool) string {
	last := head[len(head)-1:]
	if last == `"` || last == "'" {
		if end := strings.IndexAny(rest, last+"\n"); end >= 0 && rest[end] != '\n' {
			return rest[:end]
		}
	} else if isFlag && strings.HasPrefix(rest, "-") {
		return ""
	}
	ends := " \t\r\n\f"
	if !isFlag {
		ends += `"'&`
	}
	if end := strings.IndexAny(rest, ends); end >= 0 {
		rest = rest[:end]
	}
	return strings.TrimRight(rest, `"';`)
}

// Command masks the secrets in a command's words.
func Command(words []string) []string { return maskCommand(words, func(string) {}) }

func maskCommand(words []string, found func(string)) []string {
	masked := make([]string, len(words))
	for i, word := range words {
		if i > 0 && strings.HasPrefix(words[i-1], "--") && !strings.Contains(words[i-1], "=") &&
			Named(words[i-1]) && !strings.HasPrefix(word, "-") {
			found(word)
			masked[i] = Mask
		} else {
			masked[i] = maskText(word, found)
		}
	}
	return masked
}

// Variable masks the value of NAME=value if its name or its look suggests a secret.
func Variable(variable string) string {
	name, value, _ := strings.Cut(variable, "=")
	if Named(name) {
		return name + "=" + Mask
	}
	return name + "=" + Text(value)
}
