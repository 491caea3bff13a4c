package wire

// ReleaseSignal ends the workflow that is an install's lock.
const ReleaseSignal = "release"

// InstallLockID is the id of the workflow that runs for as long as an operation is making the install with a key.
func InstallLockID(key string) string { return "respawn-install/" + key }
