package main

import (
	"log"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
)

// zone has addresses by name. The one under "*" is that of every other name.
type zone map[string]netip.Addr

// serveResolver answers DNS queries, and prints each name that it is asked for. It also greets on port 80, so that
// there is a server on the engine's own addresses. Each argument is NAME=ADDRESS.
func serveResolver(args []string) {
	names := zone{}
	for _, arg := range args {
		name, address, _ := strings.Cut(arg, "=")
		names[name] = netip.MustParseAddr(address)
	}
	// An answer must come from the address that was asked, so each has a socket of its own.
	for _, name := range []string{"resolver.example.com", "engine.example.com"} {
		socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(names[name], 53)))
		if err != nil {
			log.Fatal(err)
		}
		go names.serve(socket)
	}
	serve(":80", http.HandlerFunc(greet))
}

func (z zone) serve(socket *net.UDPConn) {
	packet := make([]byte, 1500)
	for {
		size, client, err := socket.ReadFrom(packet)
		if err != nil {
			log.Fatal(err)
		}
		var query dnsmessage.Message
		if err := query.Unpack(packet[:size]); err != nil || len(query.Questions) != 1 {
			requestLog.Printf("%q", packet[:size])
			continue
		}
		if answer, err := z.answer(query).Pack(); err == nil {
			_, _ = socket.WriteTo(answer, client)
		}
	}
}

func (z zone) answer(query dnsmessage.Message) *dnsmessage.Message {
	question := query.Questions[0]
	name := strings.TrimSuffix(question.Name.String(), ".")
	requestLog.Print(name)
	answer := &dnsmessage.Message{
		Header:    dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true, RecursionAvailable: true},
		Questions: query.Questions,
	}
	if question.Type != dnsmessage.TypeA {
		return answer
	}
	address, isKnown := z[name]
	if !isKnown {
		address = z["*"]
	}
	answer.Answers = []dnsmessage.Resource{{
		Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
		Body:   &dnsmessage.AResource{A: address.As4()},
	}}
	return answer
}
