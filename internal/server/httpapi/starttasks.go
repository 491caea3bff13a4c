package httpapi

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

type taskStatus string

const (
	taskWorking      taskStatus = "WORKING"
	taskWaiting      taskStatus = "WAITING_FOR_SANDBOX"
	taskCloning      taskStatus = "PREPARING_REPOSITORY"
	taskSettingUp    taskStatus = "RUNNING_SETUP_SCRIPT"
	taskConversation taskStatus = "STARTING_CONVERSATION"
	taskReady        taskStatus = "READY"
	taskError        taskStatus = "ERROR"
)

type startTask struct {
	ID             string     `json:"id"`
	Status         taskStatus `json:"status"`
	Detail         *string    `json:"detail"`
	ConversationID *string    `json:"app_conversation_id"`
	SandboxID      *string    `json:"sandbox_id"`
}

type startInput struct {
	Key  string `header:"Idempotency-Key"`
	Body *startRequest
}

type startRequest struct {
	_          struct{} `additionalProperties:"true"`
	SandboxID  *string  `json:"sandbox_id,omitempty" nullable:"true"`
	Parent     *string  `json:"parent_conversation_id,omitempty" nullable:"true"`
	Message    *message `json:"initial_message,omitempty"`
	Model      *string  `json:"llm_model,omitempty" nullable:"true"`
	Title      *string  `json:"title,omitempty" nullable:"true" maxLength:"200"`
	Repository *string  `json:"selected_repository,omitempty" nullable:"true" doc:"A URL, or OWNER/NAME on GitHub"`
	Branch     *string  `json:"selected_branch,omitempty" nullable:"true"`
	Settings
}

func orEmpty(text *string) string { return *cmp.Or(text, new("")) }

var gitHubName = regexp.MustCompile(`^[\w-]+/[\w.-]+$`)

// start admits the creation and then the first prompt, which the sandbox's entity runs in that order.
// A task's id is the conversation's name and the request's, so a task needs no record of its own.
func (s *Server) start(ctx context.Context, in *startInput) (startTask, error) {
	body, call := cmp.Or(in.Body, &startRequest{}), Call{Key: in.Key, Detach: true}
	call.Key = call.madeUp("start-")
	ref, err := s.startConversation(ctx, body, call)
	if err == nil && body.Message != nil {
		_, err = s.Starter.Prompt(ctx, ref, body.Message.text(), starter.RequestID(call.Key+"+prompt"), starter.Detach())
	}
	if err != nil {
		return startTask{}, err
	}
	id := strings.Join([]string{ref.Sandbox, ref.Name(), call.Key}, ".")
	if task, err := s.startTask(ctx, id); err == nil {
		return task, nil
	}
	return startTask{ID: id, Status: taskWorking}, nil
}

func (s *Server) startConversation(ctx context.Context, body *startRequest, call Call) (ref sandbox.Ref, err error) {
	lineage, title := starter.Lineage{Model: orEmpty(body.Model)}, starter.Title(orEmpty(body.Title))
	if body.Parent != nil {
		parent, err := s.appConversation(ctx, *body.Parent)
		if lineage.Parent = parent.ref; err != nil {
			return ref, err
		}
	}
	if existing := cmp.Or(orEmpty(body.SandboxID), lineage.Parent.Sandbox); existing != "" {
		record, err := s.find(ctx, existing)
		if err != nil {
			return ref, err
		}
		ref = sandbox.Ref{Sandbox: record.Name, Conversation: call.madeUp("thread-")}
		_, err = s.Starter.New(ctx, ref, lineage, call.options(title)...)
		return ref, err
	}
	repository := orEmpty(body.Repository)
	if gitHubName.MatchString(repository) {
		repository = "https://github.com/" + repository
	}
	ref.Sandbox, body.Spec = call.madeUp("sandbox-"), body.Spec.Merge(sandbox.Spec{Model: lineage.Model, Repo: repository, Branch: orEmpty(body.Branch)})
	uploaded, err := s.uploaded(ctx, ref.Sandbox, &body.Settings)
	if err == nil {
		_, err = s.Starter.Create(ctx, ref.Sandbox, body.Spec, call.options(title, uploaded)...)
	}
	return ref, err
}

var taskStatusByStep = map[string]taskStatus{
	api.StepGettingImage: taskWaiting, api.StepCreatingContainer: taskWaiting, api.StepStarting: taskWaiting,
	api.StepCloning: taskCloning, api.StepMakingWorkspace: taskCloning,
	api.StepRunningSetup: taskSettingUp, api.StepLoadingConversation: taskConversation,
}

func (s *Server) startTask(ctx context.Context, id string) (startTask, error) {
	task := startTask{ID: id, Status: taskWorking}
	parts := strings.Split(id, ".")
	if len(parts) != 3 {
		return task, sandbox.CodeNotFound.Errorf("there is no such task")
	}
	operation, err := s.Starter.Operation(ctx, parts[0], parts[2])
	box, boxErr := s.status(ctx, parts[0]) // read second, so a task that is ready has its conversation
	if boxErr == nil {
		task.SandboxID = &box.ID
	}
	switch {
	case sandbox.CodeOf(err) == sandbox.CodeNotFound && box.Operation != nil:
		task.Status = taskWaiting
	case sandbox.CodeOf(err) == sandbox.CodeNotFound && s.admitted(ctx, parts[0]):
	case err != nil:
		return task, err
	case operation.Phase == starter.Failed:
		task.Status, task.Detail = taskError, &operation.Error.Message
	case operation.Phase == starter.Running:
		task.Status = cmp.Or(taskStatusByStep[operation.Step], taskWorking)
	default:
		c, _ := box.Conversation(parts[1]) // it may have been removed since
		task.Status, task.ConversationID = taskReady, new(undashed(c.ID))
	}
	return task, nil
}

// admitted reports whether a sandbox's entity is running, and so may have a request that has yet to start.
func (s *Server) admitted(ctx context.Context, name string) bool {
	entity, _ := s.Host.Ops.Describe(ctx, wire.EntityID(name)) // then the task is not found
	return entity.Running
}
