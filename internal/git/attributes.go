package git

import (
	"context"
	"slices"
)

// Attributes are those of one path, each with its value, or with "set", "unset" or "unspecified".
type Attributes map[string]string

// Has reports whether an attribute is set, or has a value.
func (a Attributes) Has(name string) bool {
	return a[name] != "" && a[name] != "unset" && a[name] != "unspecified"
}

// Attributes looks up attributes of paths. The arguments are those of git check-attr: options, and attributes' names.
func (r Repo) Attributes(ctx context.Context, paths []string, args ...string) (map[string]Attributes, error) {
	text, err := r.Feed(ctx, JoinItems(paths), slices.Concat([]string{"check-attr", "-z", "--stdin"}, args)...)
	if err != nil {
		return nil, err
	}
	byPath := map[string]Attributes{}
	for item := range slices.Chunk(SplitItems(text), 3) {
		path, name, value := item[0], item[1], item[2]
		if byPath[path] == nil {
			byPath[path] = Attributes{}
		}
		byPath[path][name] = value
	}
	return byPath, nil
}
