package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httputil"
	"os"
	"strconv"
	"time"
)

// serveInternet is every host that a sandbox behind the gateway may ask for, on ports 80 and 443, and a company's
// proxy on port 3128. It prints each request.
func serveInternet() {
	authority, err := newAuthority()
	if err != nil {
		log.Fatal(err)
	}
	hosts := internetHosts()
	secure := &http.Server{
		Handler:           hosts,
		TLSConfig:         &tls.Config{GetCertificate: authority.issue},
		ReadHeaderTimeout: time.Minute,
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{Port: 443})
	if err != nil {
		log.Fatal(err)
	}
	go serve(":80", hosts)
	go serve(":3128", printed(http.HandlerFunc(proxy)))
	if err := os.WriteFile("/authority.pem", authority.pem(), 0o644); err != nil {
		log.Fatal(err)
	}
	log.Fatal(secure.ServeTLS(listener, "", ""))
}

func internetHosts() http.Handler {
	site := http.NewServeMux()
	site.HandleFunc("/", greet)
	site.HandleFunc("/redirect", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.FormValue("to"), http.StatusFound)
	})
	site.HandleFunc("/download", download)
	git := &cgi.Handler{
		Path: "/usr/bin/git",
		Args: []string{"http-backend"},
		Env:  []string{"GIT_PROJECT_ROOT=/srv/git", "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=anyone"},
	}

	hosts := http.NewServeMux()
	hosts.Handle("/", printed(site))
	hosts.Handle("git.example.com/", printed(withLogin(git)))
	hosts.Handle("registry.npmjs.org/", printed(http.FileServer(http.Dir("/srv/npm"))))
	model := newModel()
	for _, provider := range []string{"api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com"} {
		hosts.Handle(provider+"/", model)
	}
	return hosts
}

func printed(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		printRequest(r, "")
		next.ServeHTTP(w, r)
	})
}

// withLogin takes any password. A test reads in the printed request which one came.
func withLogin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, _, hasLogin := r.BasicAuth(); !hasLogin {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func greet(w http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprintln(w, "hello from", r.Host) }

// download sends as many mebibytes as the parameter mib says.
func download(w http.ResponseWriter, r *http.Request) {
	count, _ := strconv.Atoi(r.FormValue("mib")) // Anything else is none.
	mebibyte := make([]byte, 1<<20)
	w.Header().Set("Content-Length", strconv.Itoa(count*len(mebibyte)))
	for range count {
		if _, err := w.Write(mebibyte); err != nil {
			return
		}
	}
}

// proxy leads to this same program, whichever host it is asked for.
func proxy(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect {
		toSelf := func(r *httputil.ProxyRequest) { r.Out.URL.Host = "127.0.0.1:80" }
		(&httputil.ReverseProxy{Rewrite: toSelf}).ServeHTTP(w, r)
		return
	}
	server, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 443})
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, buffered)
		_ = server.CloseWrite()
	}()
	_, _ = io.Copy(client, server)
}
