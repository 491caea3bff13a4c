package api

// UploadSession is a tar of an agent's session file, which is masked and checked.
const UploadSession UploadKind = "session"

// NoticeHeader has something that the user should know of an exported session. It may be repeated.
const NoticeHeader = "Respawn-Notice"

// ImportInputBody is a session that was made elsewhere.
type ImportInputBody struct {
	Upload string `json:"upload" maxLength:"64" doc:"A checksum from the uploads route, with kind=session"`
	Model  string `json:"model,omitempty" doc:"By default the spec's, if the session is of the spec's agent"`
	Title  string `json:"title,omitempty" maxLength:"65536"`
}
