package gitcopy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/git"
)

// setting is one line of git's configuration. Its section and name are in lower case.
type setting struct {
	section, subsection, name string
	value                     string
	// own says that it is the repository's, and not the user's or the system's.
	own bool
}

func newSetting(key, value string) setting {
	section, rest, _ := strings.Cut(key, ".")
	s := setting{section: section, name: rest, value: value}
	if dot := strings.LastIndex(rest, "."); dot >= 0 {
		s.subsection = rest[:dot]
		s.name = rest[dot+1:]
	}
	return s
}

func (s setting) key() string {
	if s.subsection == "" {
		return s.section + "." + s.name
	}
	return s.section + "." + s.subsection + "." + s.name
}

// kind is the key with * for its subsection. It is safe to show, while a subsection may be a URL with a login.
func (s setting) kind() string {
	if s.subsection != "" {
		s.subsection = "*"
	}
	return s.key()
}

func (s setting) isTrue() bool {
	return !slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(s.value))
}

// config is settings in the order that git reads them, so that the last of a key wins.
type config []setting

func (c *config) add(key, value string) { *c = append(*c, newSetting(key, value)) }

// get returns the setting that is in force. For a key that is not set, its value is "".
func (c config) get(key string) setting {
	for _, s := range slices.Backward(c) {
		if s.key() == key {
			return s
		}
	}
	return setting{}
}

var subsectionEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// encode returns the text of a configuration file.
func (c config) encode() string {
	var text strings.Builder
	lastHeading := ""
	for _, s := range c {
		heading := s.section
		if s.subsection != "" {
			heading += ` "` + subsectionEscapes.Replace(s.subsection) + `"`
		}
		if heading != lastHeading {
			fmt.Fprintf(&text, "[%s]\n", heading)
			lastHeading = heading
		}
		fmt.Fprintf(&text, "\t%s = %s\n", s.name, git.ConfigValue(s.value))
	}
	return text.String()
}

// readConfig reads the settings of every scope, and of the files that they include.
func (c *copier) readConfig(ctx context.Context) error {
	listing, err := c.Repo.Config(ctx, "--list", "-z", "--show-scope")
	if err != nil {
		return err
	}
	for item := range slices.Chunk(git.SplitItems(listing), 2) {
		scope, line := item[0], item[len(item)-1]
		key, value, hasValue := strings.Cut(line, "\n")
		if !hasValue {
			value = "true"
		}
		s := newSetting(key, value)
		s.own = scope == "local" || scope == "worktree"
		c.userConfig = append(c.userConfig, s)
	}
	return nil
}
