package sessionlog

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/respawn/respawn/sandbox"
)

// These are ACP's kinds of tool call.
const (
	kindExecute = "execute"
	kindRead    = "read"
	kindEdit    = "edit"
	kindSearch  = "search"
	kindFetch   = "fetch"
	kindThink   = "think"
	kindOther   = "other"
)

// toolKind knows the tools of Claude Code, Codex and Gemini.
func toolKind(name string) string {
	switch name {
	case "Bash", "exec_command", "shell", "shell_command", "run_shell_command":
		return kindExecute
	case "Read", "view_image", "read_file", "read_many_files":
		return kindRead
	case "Edit", "MultiEdit", "Write", "NotebookEdit", "apply_patch", "replace", "write_file":
		return kindEdit
	case "Grep", "Glob", "grep_search", "glob", "list_directory":
		return kindSearch
	case "WebFetch", "WebSearch", "web_fetch", "google_web_search":
		return kindFetch
	case "Agent", "Task":
		return kindThink
	default:
		return kindOther
	}
}

// toolInput has those arguments of the agents' own tools that make a title, an edit or a plan.
type toolInput struct {
	Command     commandLine `json:"command"`
	Cmd         string      `json:"cmd"`
	FilePath    string      `json:"file_path"`
	Path        string      `json:"path"`
	Pattern     string      `json:"pattern"`
	URL         string      `json:"url"`
	Query       string      `json:"query"`
	Description string      `json:"description"`
	OldString   string      `json:"old_string"`
	NewString   string      `json:"new_string"`
	Content     string      `json:"content"`
	Todos       []planStep  `json:"todos"`
	Plan        []planStep  `json:"plan"`
}

// planStep is an item of a plan, whose text each agent names in its own way.
type planStep struct {
	Content     string           `json:"content"`
	Step        string           `json:"step"`
	Description string           `json:"description"`
	Status      sandbox.Progress `json:"status"`
}

// commandLine is a command that is written as a string, or as a list of words.
type commandLine string

func (c *commandLine) UnmarshalJSON(data []byte) error {
	var words []string
	if !decode(data, &words) {
		*c = commandLine(plainText(data))
		return nil
	}
	if isScript := len(words) == 3 && (words[1] == "-c" || words[1] == "-lc"); isScript {
		words = words[2:]
	}
	*c = commandLine(strings.Join(words, " "))
	return nil
}

// addCall adds the start of a tool call, and the plan that it sets, if any.
func (t *turn) addCall(id, name string, arguments []byte) {
	var input toolInput
	decode(arguments, &input) // a tool with arguments of other shapes is known by its name alone
	call := sandbox.ToolCall{ID: id, Kind: toolKind(name), Status: sandbox.InProgress, Input: string(arguments)}
	subject := cmp.Or(input.FilePath, input.Pattern, input.Path, input.URL, input.Query, input.Description)
	call.Title = strings.TrimSpace(name + " " + subject)
	if call.Kind == kindExecute {
		call.Title = cmp.Or(string(input.Command), input.Cmd, name)
	}
	if written := cmp.Or(input.NewString, input.Content); call.Kind == kindEdit && input.OldString+written != "" {
		call.Edit = sandbox.Edit{Path: input.FilePath, Old: input.OldString, New: written}
	}
	t.addTool(call)

	if name == "TodoWrite" || name == "update_plan" || name == "write_todos" {
		t.addPlan(planItems(append(input.Todos, input.Plan...)))
	}
}

func planItems(steps []planStep) []sandbox.PlanItem {
	var items []sandbox.PlanItem
	for _, step := range steps {
		content := cmp.Or(step.Content, step.Step, step.Description)
		items = append(items, sandbox.PlanItem{Content: content, Status: step.Status})
	}
	return items
}

func resultStatus(failed bool) sandbox.Progress {
	if failed {
		return sandbox.Failed
	}
	return sandbox.Completed
}

// plainText returns the text of content that is a string, or a list of parts of which some have a text.
func plainText(content json.RawMessage) string {
	var whole string
	if decode(content, &whole) {
		return whole
	}
	var parts []struct {
		Text string `json:"text"`
	}
	decode(content, &parts) // content of another shape has no text
	var texts []string
	for _, part := range parts {
		if part.Text != "" {
			texts = append(texts, part.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// wordlessPrompt stands for a prompt that has only an image or a file.
const wordlessPrompt = "[attachment]"

func hasAnyPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}
