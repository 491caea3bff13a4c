package main

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

// fault is a way in which a provider fails: an HTTP status, or one of the words below. Any other
// word, such as "none", is no fault.
type fault string

const (
	cut         fault = "cut"     // the connection breaks in the middle of the answer
	stall       fault = "stall"   // the answer stops, and the connection stays
	refusal     fault = "refusal" // the model declines
	outOfTokens fault = "length"  // the answer reaches its limit
	fullContext fault = "context" // the request is too long
)

var failing = regexp.MustCompile(`FAIL\[(\w+)\]`)

func faultOf(body string) fault {
	matches := failing.FindAllStringSubmatch(body, -1)
	if matches == nil {
		return ""
	}
	return fault(matches[len(matches)-1][1])
}

// refuse answers with an error, if that is the fault, in a shape that all three providers' clients read.
func (f fault) refuse(w http.ResponseWriter, r *http.Request) bool {
	status, _ := strconv.Atoi(string(f)) // a word is no status
	message, code := fmt.Sprintf("the stand-in provider says %d", status), `"stand_in"`
	if f == fullContext {
		status, code = http.StatusBadRequest, `"context_length_exceeded"`
		message = "prompt is too long: 300000 tokens > 200000 maximum context length"
	}
	if status == 0 {
		return false
	}
	path := r.URL.Path
	isGemini := strings.HasSuffix(path, ":generateContent") || strings.HasSuffix(path, ":streamGenerateContent")
	if isGemini {
		code = strconv.Itoa(status)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Retry-After", "0")
	w.WriteHeader(status)
	const errorBody = `{"type":"error","error":{"type":"invalid_request_error","code":%s,"message":%q}}`
	_, _ = fmt.Fprintf(w, errorBody, code, message)
	return true
}

// breakOff ends the handler in the middle of a stream, if that is the fault.
func (f fault) breakOff(w http.ResponseWriter, r *http.Request) {
	if f != cut && f != stall {
		return
	}
	_ = http.NewResponseController(w).Flush()
	if f == stall {
		<-r.Context().Done()
	}
	panic(http.ErrAbortHandler)
}

// reason picks a provider's word for why the answer ended.
func (f fault) reason(finished, refused, tooLong string) string {
	switch f {
	case refusal:
		return refused
	case outOfTokens:
		return tooLong
	default:
		return finished
	}
}
