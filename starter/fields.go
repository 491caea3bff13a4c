package starter

import "strings"

// canonicalFields returns the names of a spec's fields in lower case. The key of an item, as in
// env.NAME, is the user's own and keeps its case.
func canonicalFields(fields []string) []string {
	var canonical []string
	for _, field := range fields {
		kind, key, isItem := strings.Cut(field, ".")
		kind = strings.ToLower(kind)
		if isItem && (kind == "env" || kind == "labels" || kind == "secrets") {
			canonical = append(canonical, kind+"."+key)
		} else {
			canonical = append(canonical, strings.ToLower(field))
		}
	}
	return canonical
}
