package git

// What respawn keeps in each repository of a sandbox. It says what came from the user, by an upload, a clone or a sync,
// so that none of that passes for the agent's work.
const (
	// BaseHeadRef is the user's commit. A repository that had none lacks the ref.
	BaseHeadRef = "refs/respawn/head"
	// BaseFilesRef is the tree of the user's files, with their uncommitted changes, as [Repo.Snapshot] makes it.
	BaseFilesRef = "refs/respawn/files"
	// LeftRefs starts the name of a ref to the tip of each branch that a sync has switched away from. Its id follows.
	LeftRefs = "refs/respawn/left/"
	// BaseBranchKey is the setting that has the name of the user's branch.
	BaseBranchKey = "respawn.branch"
)

// The programs of the user's filters are not in the sandbox, so an uploaded repository names the guest in their place.
const (
	// LFSClean and LFSSmudge do what git-lfs does with no server. Where that is installed, it takes their place.
	LFSClean  = GuestProgram + " lfs-clean"
	LFSSmudge = GuestProgram + " lfs-smudge"
	// RecordedClean gives an uploaded file the content that the user's filter gave it, and passes any other on as it is.
	RecordedClean = GuestProgram + " recorded-clean"
	// RecordedDir, in the repository's own folder, has those contents. Each is named by the SHA-256 of the file.
	RecordedDir = "respawn/cleaned"

	// GuestProgram is how a shell in a sandbox names the guest.
	GuestProgram = `"${RESPAWN_GUEST:-/respawn/bin/respawn-guest}"`
)
