package project

import (
	"strings"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
)

// maxSymbolicDepth is how many symbolic refs git follows in a row.
const maxSymbolicDepth = 5

// reftableHead is what HEAD names in a repository that keeps its refs in a reftable, which is not read here.
const reftableHead = "refs/heads/.invalid"

// refValues has what each ref holds: an id, or "ref: " and the name of another.
type refValues map[string]string

func (r *repository) readRefs(files *gitFiles, gitDir changes.Path, limits *limits) error {
	values, err := readRefValues(files, gitDir, limits)
	if err != nil {
		return err
	}
	head := strings.TrimSpace(string(files.contents[join(gitDir, "HEAD")]))
	r.Head = values.resolve(head)
	if branch, attached := strings.CutPrefix(head, "ref: refs/heads/"); attached && head != "ref: "+reftableHead {
		r.Branch = branch
	}

	r.Refs = map[string]git.ID{}
	for name, value := range values {
		id := values.resolve(value)
		if id == "" {
			continue
		}
		r.Refs[name] = id
		if id == r.Head && strings.HasPrefix(name, "refs/remotes/") {
			r.headIsPushed = true
		}
	}
	r.BaseHead = r.Refs[git.BaseHeadRef]
	return nil
}

// readRefValues reads the packed refs first, since a loose one overrides them.
func readRefValues(files *gitFiles, gitDir changes.Path, limits *limits) (refValues, error) {
	values := refValues{}
	add := func(name, value string) error {
		if err := limits.refs.spend(1); err != nil {
			return err
		}
		values[name] = value
		return limits.nameBytes.spend(int64(len(name) + len(value)))
	}

	packed := files.contents[join(gitDir, "packed-refs")]
	if err := limits.gitFileBytes.spend(int64(len(packed))); err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(packed)) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if !strings.HasPrefix(name, "refs/") {
			continue
		}
		if err := add(name, id); err != nil {
			return nil, err
		}
	}
	for _, path := range files.under(join(gitDir, "refs")) {
		if strings.HasSuffix(string(path), ".lock") {
			continue
		}
		if err := add(relativeTo(gitDir, path), strings.TrimSpace(string(files.contents[path]))); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// resolve returns the id that a ref's value leads to, or "".
func (v refValues) resolve(value string) git.ID {
	for range maxSymbolicDepth {
		if name, symbolic := strings.CutPrefix(value, "ref: "); symbolic {
			value = v[name]
		}
	}
	if !git.ID(value).IsValid() {
		return ""
	}
	return git.ID(value)
}
