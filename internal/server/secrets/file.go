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
	// Doubt says why Value may not be what its writer meant. It holds up only those who need this secret.
	Doubt error
}

// Parse reads a file of NAME=value lines. It expands no variables, and its errors quote nothing of the file.
func Parse(file []byte) (map[string]Entry, error) {
	if bytes.Contains(file, []byte{0}) {
		return nil, errors.New("it is saved as UTF-16, or is not text: save it as UTF-8")
	}
	text := strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(string(file))
	entries := map[string]Entry{}
	for line := 1; text != ""; {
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
	// A name may end in a colon, as in YAML. One that no spec can name does no harm, so much is let through.
	nameAndSign = regexp.MustCompile(`^(?:export` + blank + `+)?((?:[\pL\pN_.\x{fffd}]|` + blank + `)*)[=:]`)
	comment     = regexp.MustCompile(blank + `#.*`)
	// The first group of each is what stands between the quotes.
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
		// With a second quote on the line, the fault is this value's alone. With none, its end is unknown.
		found.strayQuote = true
		return found, strings.Count(restOfLine, value[:1]) > 1
	}
	found.written = quoted[1]
	found.length = len(text) - len(value) + len(found.written) + len(`""`)
	return found, true
}

// escapes are those that can mean only one thing between double quotes. A carriage return is one
// only at the end of a line, since elsewhere it is more likely a path or a Windows login.
var escapes = []struct{ written, meant string }{
	{`\\`, `\`}, {`\"`, `"`}, {`\'`, `'`}, {`\$`, `$`}, {"\\`", "`"}, {`\r\n`, "\r\n"}, {`\n`, "\n"},
}

// unescape also reports whether every backslash starts one of the escapes.
func unescape(written string) (value string, known bool) {
	var replaced, removed []string
	for _, escape := range escapes {
		replaced = append(replaced, escape.written, escape.meant)
		removed = append(removed, escape.written, "")
	}
	rest := strings.NewReplacer(removed...).Replace(written)
	return strings.NewReplacer(replaced...).Replace(written), !strings.Contains(rest, `\`)
}

var (
	curlyQuoted = regexp.MustCompile(`^[“”„‘’‚«»]|[“”‘’]$`)
	// Emoji and some scripts have a use for format characters, but not next to ASCII.
	invisible    = regexp.MustCompile(`(?:^|[[:ascii:]])\p{Cf}|\p{Cf}(?:$|[[:ascii:]])`)
	unusualSpace = regexp.MustCompile(`[^\PZ ]`)
)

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
