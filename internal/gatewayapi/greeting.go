package gatewayapi

import (
	"crypto/sha256"
	"errors"
	"io"
)

// A guest opens a connection to the gateway for each that a program opens to the guest. It sends its sandbox's
// credential, and reads an answer of one byte. After Accepted, the rest is what a client and an HTTP proxy exchange.

// Credential is what [Identity.Credential] returns.
type Credential [sha256.Size]byte

// Answer is the gateway's to a credential.
type Answer byte

// The answers.
const (
	Accepted Answer = '+'
	// NotAdmitted is also what a gateway says that has just been replaced.
	NotAdmitted Answer = '?'
	// Busy says that the sandbox has MaxConnections open.
	Busy Answer = '-'
)

// MaxConnections is how many one sandbox may have open.
const MaxConnections = 256

var (
	errNotAdmitted = errors.New("no worker has admitted this sandbox to it, or its owner's token is no longer good")
	errBusy        = errors.New("this sandbox has as many connections open as it may")
)

// Greet is the guest's side of the start of a connection.
func Greet(conn io.ReadWriter, credential []byte) error {
	if _, err := conn.Write(credential); err != nil {
		return err
	}
	var answer [1]byte
	if _, err := io.ReadFull(conn, answer[:]); err != nil {
		return err
	}
	if Answer(answer[0]) == Busy {
		return errBusy
	}
	if Answer(answer[0]) != Accepted {
		return errNotAdmitted
	}
	return nil
}
