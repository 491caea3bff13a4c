// Command standin plays the parts that tests cannot have for real: a model, an agent that
// misbehaves, and a dev server.
package main

import (
	"io"
	"log"
	"net/http"
	"os"
	"time"

	"golang.org/x/net/websocket"
)

func main() {
	switch os.Args[1] {
	case "agent":
		awkwardAgent(os.Getenv("AWKWARD"))
	case "model":
		serve(":8080", &model{issued: map[string]bool{}})
	case "web":
		mux := http.NewServeMux()
		mux.Handle("/echo", websocket.Handler(func(conn *websocket.Conn) { _, _ = io.Copy(conn, conn) }))
		mux.Handle("/", http.FileServer(http.Dir(".")))
		serve(os.Args[2], mux)
	}
}

func serve(address string, handler http.Handler) {
	log.Fatal((&http.Server{Addr: address, Handler: handler, ReadHeaderTimeout: time.Minute}).ListenAndServe())
}
