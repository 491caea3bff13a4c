package guestapi

import (
	"bufio"
	"bytes"
	"io"
)

// MaxServerOutput is how much is kept of what setup's servers print. It is the newest part that is kept.
const MaxServerOutput = 4 << 20

// ServerOutputInput asks for the output of one run's servers, from an offset on.
type ServerOutputInput struct {
	Run  string `json:"run"`
	From int64  `json:"from"`
}

// OutputPiece is a stretch of what setup's servers have printed, with secrets masked.
type OutputPiece struct {
	// Offset is how many bytes came before Text. If it is past the offset that was asked for, the bytes
	// between the two have been dropped.
	Offset int64  `json:"offset"`
	Text   []byte `json:"-"`
}

// End is the offset at which the next piece starts.
func (p OutputPiece) End() int64 { return p.Offset + int64(len(p.Text)) }

// Encode returns the piece as a guest sends it and the bucket holds it: a line of JSON, and then the text.
func (p OutputPiece) Encode() (io.Reader, error) { return WithLine(p, bytes.NewReader(p.Text)) }

// ReadOutputPiece is the inverse of [OutputPiece.Encode]. It does not trust a guest to have kept to the limit.
func ReadOutputPiece(r io.Reader) (OutputPiece, error) {
	buffered := bufio.NewReader(r)
	piece, err := ReadLine[OutputPiece](buffered, maxAnswerBytes)
	if err != nil {
		return OutputPiece{}, err
	}
	piece.Text, err = io.ReadAll(io.LimitReader(buffered, MaxServerOutput))
	return piece, err
}
