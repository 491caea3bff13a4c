package records

// Receipt is the outcome of a request, kept so that the request is not run twice.
type Receipt[Result any] struct {
	// Digest tells a repeat of the request from another request with the same id.
	Digest string `json:"digest"`
	Result Result `json:"result"`
}

// RunReceipt is that of a run. It outlives the run's sandbox, so it says whose that was.
type RunReceipt[Result any] struct {
	Receipt[Result]
	Owner Owner `json:"owner,omitzero"`
}
