package store

import (
	"context"
	"errors"

	"github.com/respawn/respawn/internal/server/records"
)

func (b Box) receiptKey(request string) string { return b.key(kindReceipts, hashed(request)) }

// SaveReceipt records that a request is done.
func SaveReceipt[Result any](ctx context.Context, b Box, request string, receipt records.Receipt[Result]) error {
	return writeJSON(ctx, b.store, b.receiptKey(request), receipt)
}

// FindReceipt returns a request's receipt, or nil if it has none.
func FindReceipt[Result any](ctx context.Context, b Box, request string) (*records.Receipt[Result], error) {
	receipt, err := readJSON[*records.Receipt[Result]](ctx, b.store, b.receiptKey(request))
	if errors.Is(err, errMissing) {
		return nil, nil
	}
	return receipt, err
}
