package gatewayapi

import (
	"fmt"
	"io"
	"net/http"
	"strings"
)

// WriteFailure answers a program in the sandbox. The message is in the status line as well as in the body, since some
// programs show only the one, and some only the other.
func WriteFailure(conn io.Writer, status int, message string) {
	message = "respawn gateway: " + strings.Join(strings.Fields(message), " ")
	response := http.Response{
		ProtoMajor:    1,
		ProtoMinor:    1,
		StatusCode:    status,
		Status:        fmt.Sprint(status, " ", message),
		Header:        http.Header{"Content-Type": {"text/plain; charset=utf-8"}},
		Body:          io.NopCloser(strings.NewReader(message + "\n")),
		ContentLength: int64(len(message) + 1),
		Close:         true,
	}
	_ = response.Write(conn) // It fails only if the program has left.
}
