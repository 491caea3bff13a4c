package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
)

// requestLog keeps the lines of concurrent requests apart.
var requestLog = log.New(os.Stdout, "", 0)

// printRequest prints a line of JSON, by which tests judge what a server received.
func printRequest(r *http.Request, body string) {
	key := r.Header.Get("X-Api-Key") + r.Header.Get("X-Goog-Api-Key") + r.Header.Get("Authorization")
	if _, password, isBasic := r.BasicAuth(); isBasic {
		key = password
	}
	line, _ := json.Marshal(map[string]string{ // Strings always encode.
		"method": r.Method,
		"host":   r.Host,
		"path":   r.URL.Path,
		"body":   body,
		"key":    key,
	})
	requestLog.Print(string(line))
}
