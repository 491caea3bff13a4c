// Command standin is for tests only. It plays the parts that they cannot have for real: a model, an
// agent that misbehaves, a dev server, a program that writes through a mapping, and the internet.
package main

import (
	"io"
	"log"
	"net/http"
	"os"
	"time"

	"golang.org/x/net/websocket"
	"golang.org/x/sys/unix"
)

func main() {
	switch os.Args[1] {
	case "agent":
		awkwardAgent(os.Getenv("AWKWARD"))
	case "model":
		serve(":8080", newModel())
	case "internet":
		serveInternet()
	case "resolver":
		serveResolver(os.Args[2:])
	case "map":
		if err := writeMapped(os.Args[2], os.Args[3]); err != nil {
			log.Fatal(err)
		}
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

// writeMapped writes "old" to a file, and "NEW" through the same mapping once the file gate exists.
// It keeps the page dirty in between, as a program that is at work would.
func writeMapped(name, gate string) error {
	if err := os.WriteFile(name, make([]byte, 4096), 0o600); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	page, err := unix.Mmap(int(file.Fd()), 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	for _, err := os.Stat(gate); err != nil; _, err = os.Stat(gate) {
		copy(page, "old")
		time.Sleep(10 * time.Millisecond)
	}
	copy(page, "NEW")
	return unix.Msync(page, unix.MS_SYNC)
}
