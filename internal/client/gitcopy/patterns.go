package gitcopy

import (
	"context"
	"os"
	"path/filepath"
	"strings"
)

// globalAttributesFile is apart from info/attributes, which would overrule .gitattributes where the original yields.
const globalAttributesFile = "info/global-attributes"

// copyPatterns copies what is ignored, what has attributes and what is checked out, where the project does not say so.
func (c *copier) copyPatterns(ctx context.Context) error {
	files := map[string]string{}
	for _, name := range []string{"info/exclude", "info/attributes", "info/sparse-checkout"} {
		own, err := c.readOwn(ctx, name)
		if err != nil {
			return err
		}
		files[name] = strings.TrimPrefix(own, "\ufeff")
	}
	if ignored := c.readGlobal(ctx, "core.excludesfile", "ignore"); ignored != "" {
		// The last pattern that matches wins, and the repository's own must.
		files["info/exclude"] = ignored + "\n" + files["info/exclude"]
	}
	if attributes := c.readGlobal(ctx, "core.attributesfile", "attributes"); attributes != "" {
		files[globalAttributesFile] = attributes
		c.newConfig.add("core.attributesfile", ".git/"+globalAttributesFile)
	}
	for name, content := range files {
		if content == "" {
			continue
		}
		if err := c.write(name, content); err != nil {
			return err
		}
	}

	grafts, err := c.readOwn(ctx, "info/grafts")
	if grafts != "" {
		c.omitState("grafts")
	}
	return err
}

// readGlobal returns the file that a setting names, or else the one of a name in git's folder of the user's settings.
// As git does, it takes a file that cannot be read for an empty one.
func (c *copier) readGlobal(ctx context.Context, key, defaultName string) string {
	path, err := c.Repo.Config(ctx, "--path", "--get", key)
	if err != nil {
		configHome := os.Getenv("XDG_CONFIG_HOME")
		if configHome == "" {
			configHome = filepath.Join(os.Getenv("HOME"), ".config")
		}
		path = filepath.Join(configHome, "git", defaultName)
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(c.Repo.Dir, path)
	}
	content, _ := os.ReadFile(path)
	return string(content)
}
