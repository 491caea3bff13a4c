package api

// The labels that clients act on. The others are only shown.
const (
	StepQueued              = "Waiting for earlier requests"
	StepGettingImage        = "Getting the image"
	StepCreatingContainer   = "Creating the container"
	StepStarting            = "Starting"
	StepCloning             = "Cloning"
	StepMakingWorkspace     = "Making the workspace"
	StepRestoringWorkspace  = "Restoring the workspace"
	StepRunningInstall      = "Running install.sh"
	StepRunningSetup        = "Running setup"
	StepLoadingConversation = "Loading the conversation"
	StepWaitingForAgent     = "Waiting for the agent"
	StepEndingTurn          = "Ending the turn"
	StepRunningCheck        = "Running the check"
	StepCheckpointing       = "Checkpointing"
)
