package secrets

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Entry is what a secrets file says of one name.
type Entry struct {
	Value string
	// Doubt says why Value may not be what its writer meant. It fails only a look-up of this secret.
	Doubt error
}

// normalizer drops byte order marks, and ends every line with a newline alone.
var normalizer = strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n")

// Parse reads a file of NAME=value lines. It expands no variables, and its errors quote nothing of the file.
func Parse(file []byte) (map[string]Entry, error) {
	if bytes.Contains(file, []byte{0}) {
		return nil, errors.New("it is saved as UTF-16, or is not text: save it as UTF-8")
	}
	text := normalizer.Replace(string(file))
	entries := map[string]Entry{}
	line := 1
	for text != "" {
		length := len(blankOrComment.FindString(text))
		if length == 0 {
			found, ok := readAssignment(text)
			if !ok {
				return nil, fmt.Errorf("line %d is not NAME=value, or has a quote that is not closed", line)
			}
			entries[found.name] = found.entry(line)
			length = found.length
		}
		line += strings.Count(text[:length], "\n")
		text = text[length:]
	}
	return entries, nil
}

// blank matches white space within a line.
const blank = `[\t\v\f\x{85}\p{Z}]`

var (
	blankOrComment = regexp.MustCompile(`^(?:\n|` + blank + `|#.*)+`)
	// nameAndSign matches up to the = or, as in YAML, the colon. It accepts names that no spec can use,
	// since they do no harm.
	nameAndSign = regexp.MustCompile(`^(?:export` + blank + `+)?((?:[\pL\pN_.\x{fffd}]|` + blank + `)*)[=:]`)
	comment     = regexp.MustCompile(blank + `#.*`)
	// The first group of doubleQuoted and of singleQuoted is what stands between the quotes.
	doubleQuoted = regexp.MustCompile(`(?s)^"((?:[^"\\]|\\.)*)"(?:$|[\n#]|` + blank + `)`)
	singleQuoted = regexp.MustCompile(`^'((?:\\'|[^'])*)'(?:$|[\n#]|` + blank + `)`)
)

// assignment is one NAME=value, which may span lines.
type assignment struct {
	name string
	// written is the value as it stands in the file, without its quotes.
	written string
	// quote is 0 for a value that has none.
	quote byte
	// strayQuote says that the closing quote is escaped, or has text right after it.
	strayQuote bool
	// length is how many bytes of the file it takes.
	length int
}

// readAssignment reads the assignment that text starts with, if there is one.
func readAssignment(text string) (assignment, bool) {
	head := nameAndSign.FindStringSubmatch(text)
	if head == nil {
		return assignment{}, false
	}
	found := assignment{name: strings.TrimSpace(head[1])}
	afterSign := text[len(head[0]):]
	value := strings.TrimLeftFunc(afterSign, func(r rune) bool { return r != '\n' && unicode.IsSpace(r) })

	restOfLine, _, _ := strings.Cut(afterSign, "\n")
	found.length = len(head[0]) + len(restOfLine)

	var quoted []string
	switch {
	case strings.HasPrefix(value, `"`):
		quoted = doubleQuoted.FindStringSubmatch(value)
	case strings.HasPrefix(value, `'`):
		quoted = singleQuoted.FindStringSubmatch(value)
	default:
		found.written = strings.TrimSpace(comment.ReplaceAllString(restOfLine, ""))
		return found, true
	}
	found.quote = value[0]
	if quoted == nil {
		// With a second quote on the line, only this value is in doubt. With none, there is no telling
		// where the value ends, so the rest of the file cannot be read.
		found.strayQuote = true
		hasSecondQuote := strings.Count(restOfLine, value[:1]) > 1
		return found, hasSecondQuote
	}
	found.written = quoted[1]
	valueStart := len(text) - len(value)
	found.length = valueStart + len(found.written) + len(`""`)
	return found, true
}

// escapes are those that can mean only one thing between double quotes. A carriage return is one
// only at the end of a line, since elsewhere it is more likely a path or a Windows login.
var escapes = []struct{ written, meant string }{
	{`\\`, `\`}, {`\"`, `"`}, {`\'`, `'`}, {`\$`, `$`}, {"\\`", "`"}, {`\r\n`, "\r\n"}, {`\n`, "\n"},
}

// unescape replaces the escapes in a value, and reports whether every backslash starts one.
func unescape(written string) (value string, known bool) {
	var replaced, removed []string
	for _, escape := range escapes {
		replaced = append(replaced, escape.written, escape.meant)
		removed = append(removed, escape.written, "")
	}
	value = strings.NewReplacer(replaced...).Replace(written)
	withoutEscapes := strings.NewReplacer(removed...).Replace(written)
	return value, !strings.Contains(withoutEscapes, `\`)
}

var (
	curlyQuoted = regexp.MustCompile(`^[“”„‘’‚«»]|[“”‘’]$`)
	// invisible matches a format character next to ASCII or at either end. Elsewhere, emoji and some
	// scripts have a use for one.
	invisible    = regexp.MustCompile(`(?:^|[[:ascii:]])\p{Cf}|\p{Cf}(?:$|[[:ascii:]])`)
	unusualSpace = regexp.MustCompile(`[^\PZ ]`)
)

// entry returns the value that the assignment means, with any doubt about it.
func (a assignment) entry(line int) Entry {
	entry := Entry{Value: a.written}
	knownEscapes := true
	if a.quote == '"' {
		entry.Value, knownEscapes = unescape(a.written)
	}
	var problem string
	switch {
	case a.strayQuote:
		problem = `has a quote inside its value: put the value in double quotes, and write each one in it as \"`
	case strings.ContainsRune(a.written, utf8.RuneError):
		problem = "has a character that was not saved as UTF-8: type it again, and save the file as UTF-8"
	case invisible.MatchString(a.written) || unusualSpace.MatchString(a.written):
		problem = "has an invisible character, such as a zero-width or no-break space: type the value again"
	case a.quote == 0 && curlyQuoted.MatchString(a.written):
		problem = "has curly quotes: type straight ones in their place, or around them if they are part of the value"
	case a.quote == '\'' && strings.Contains(a.written, `\'`):
		problem = "has a backslash before a single quote: put the value in double quotes"
	case !knownEscapes:
		problem = "has a backslash that starts no escape: write it twice, or put the value in single quotes"
	default:
		return entry
	}
	entry.Doubt = fmt.Errorf("line %d %s", line, problem)
	return entry
}
