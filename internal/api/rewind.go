package api

// RewindInputBody says how far a conversation goes back.
type RewindInputBody struct {
	To        *int `json:"to,omitempty" minimum:"0" doc:"The last turn that stays; by default the one before the last"`
	KeepFiles bool `json:"keep_files,omitempty" doc:"Rewind the memory alone"`
}
