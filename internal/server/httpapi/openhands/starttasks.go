package openhands

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/service"
	"github.com/respawn/respawn/sandbox"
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

var taskStatusByStep = map[string]taskStatus{
	api.StepGettingImage:        taskWaiting,
	api.StepCreatingContainer:   taskWaiting,
	api.StepStarting:            taskWaiting,
	api.StepCloning:             taskCloning,
	api.StepMakingWorkspace:     taskCloning,
	api.StepRunningInstall:      taskSettingUp,
	api.StepRunningSetup:        taskSettingUp,
	api.StepLoadingConversation: taskConversation,
}

// startTask is the making of a conversation. Its id is SANDBOX.CONVERSATION.REQUEST, so it needs no record of its own.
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
	SandboxID  string   `json:"sandbox_id,omitempty" nullable:"true"`
	Parent     *string  `json:"parent_conversation_id,omitempty" nullable:"true"`
	Message    *message `json:"initial_message,omitempty"`
	Model      string   `json:"llm_model,omitempty" nullable:"true"`
	Title      string   `json:"title,omitempty" nullable:"true" maxLength:"200"`
	Repository string   `json:"selected_repository,omitempty" nullable:"true" doc:"A URL, or OWNER/NAME on GitHub"`
	Branch     string   `json:"selected_branch,omitempty" nullable:"true"`
	api.Settings
}

// start has the creation admitted and then the first prompt, which the sandbox's entity runs in that order.
func (r routes) start(ctx context.Context, in *startInput) (startTask, error) {
	body := cmp.Or(in.Body, &startRequest{})
	call := service.Call{RequestID: in.Key, Detach: true, Brief: true}
	// The caller's key may have dots in it, which a task's id cannot.
	call.RequestID = call.MadeUpName(ctx, "start-")
	ref, err := r.startConversation(ctx, call, body)
	if err != nil {
		return startTask{}, err
	}
	if body.Message != nil {
		promptCall := service.Call{RequestID: call.RequestID + "+prompt", Detach: true}
		_, err := r.service.Prompt(ctx, promptCall, ref, body.Message.text())
		// A user's prompt finds no sandbox if the creation has failed already, and the task says why that was.
		if err != nil && sandbox.CodeOf(err) != sandbox.CodeNotFound {
			return startTask{}, err
		}
	}
	id := strings.Join([]string{ref.Sandbox, ref.Name(), call.RequestID}, ".")
	if task, err := r.startTask(ctx, id); err == nil {
		return task, nil
	}
	return startTask{ID: id, Status: taskWorking}, nil
}

// startConversation adds a conversation to the sandbox that is named, or to its parent's, or else makes a sandbox.
func (r routes) startConversation(ctx context.Context, call service.Call, body *startRequest) (sandbox.Ref, error) {
	var parent appConversation
	var err error
	if body.Parent != nil {
		if parent, err = r.conversation(ctx, *body.Parent); err != nil {
			return sandbox.Ref{}, err
		}
	}
	existing := cmp.Or(body.SandboxID, parent.ref.Sandbox)
	if existing == "" {
		return r.startSandbox(ctx, call, body)
	}

	name, err := r.service.Name(ctx, existing)
	if err != nil {
		return sandbox.Ref{}, err
	}
	ref := sandbox.Ref{Sandbox: name, Conversation: call.MadeUpName(ctx, "thread-")}
	_, err = r.service.NewConversation(ctx, call, name, api.NewInputBody{
		Name:          ref.Conversation,
		Parent:        parent.ref.Conversation,
		ParentSandbox: parent.ref.Sandbox,
		Overrides:     api.Overrides{Model: body.Model, Title: body.Title},
	})
	return ref, err
}

var gitHubName = regexp.MustCompile(`^[\w-]+/[\w.-]+$`)

func (r routes) startSandbox(ctx context.Context, call service.Call, body *startRequest) (sandbox.Ref, error) {
	repository := body.Repository
	if gitHubName.MatchString(repository) {
		repository = "https://github.com/" + repository
	}
	name := call.MadeUpName(ctx, "sandbox-")
	create := api.CreateInputBody{Name: name, Title: body.Title, Settings: body.Settings}
	create.Spec = body.Spec.Merge(sandbox.Spec{Model: body.Model, Repo: repository, Branch: body.Branch})
	_, err := r.service.Create(ctx, call, create)
	return sandbox.Ref{Sandbox: create.Name}, err
}

func (r routes) startTasksByID(ctx context.Context, in *idsInput) ([]*startTask, error) {
	return readEach(ctx, in.IDs, r.startTask)
}

func (r routes) startTask(ctx context.Context, id string) (startTask, error) {
	parts := strings.Split(id, ".")
	if len(parts) != 3 {
		return startTask{}, sandbox.CodeNotFound.Errorf("there is no such task")
	}
	name, conversationName, requestID := parts[0], parts[1], parts[2]
	operation, operationErr := r.service.Operation(ctx, name, requestID)
	notStarted := sandbox.CodeOf(operationErr) == sandbox.CodeNotFound

	// The sandbox is read second, so that a task that is ready has its conversation.
	task := startTask{ID: id}
	box, statusErr := r.service.Status(ctx, name)
	if statusErr == nil {
		task.SandboxID = &box.ID
	}
	switch {
	case notStarted && box.Operation != nil:
		task.Status = taskWaiting
	case notStarted && r.service.MayHaveRequests(ctx, name):
		task.Status = taskWorking
	case operationErr != nil:
		return startTask{}, operationErr
	case operation.Phase == api.Failed:
		task.Status = taskError
		task.Detail = &operation.Error.Message
	case operation.Phase == api.Running:
		task.Status = cmp.Or(taskStatusByStep[operation.Step], taskWorking)
	default:
		// A conversation that has been removed since has an empty id.
		conversation, _ := box.Conversation(conversationName)
		task.Status = taskReady
		task.ConversationID = new(withoutDashes(conversation.ID))
	}
	return task, nil
}
