package job

import "github.com/agext/levenshtein"

// Suggest returns "; did you mean X?" for the known word nearest to a mistyped one, or "".
func Suggest(typed string, known []string) string {
	best, least := "", min(3, (len(typed)+3)/2)
	for _, word := range known {
		if distance := levenshtein.Distance(typed, word, nil); distance < least {
			best, least = word, distance
		}
	}
	if best == "" {
		return ""
	}
	return "; did you mean " + best + "?"
}
