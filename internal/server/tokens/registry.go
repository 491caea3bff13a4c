package tokens

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

const (
	// freshFor is how long a reading of the bucket answers for the tokens that it has.
	freshFor = 2 * time.Second
	// readGap is the least time between two readings, which bounds what wrong tokens can cost.
	readGap = 250 * time.Millisecond
	// readTimeout bounds one reading, so that a bucket which hangs does not hold up the next.
	readTimeout = 5 * time.Second
	// watchEvery is how often a request that is still open has its token checked.
	watchEvery = time.Second
	// unconfirmedLimit ends such a request while the bucket cannot be read. It keeps the promise that a revocation
	// holds within ten seconds.
	unconfirmedLimit = 8 * time.Second
)

var (
	errNotAToken = sandbox.CodeDenied.Errorf("the token is missing or wrong: " +
		"set RESPAWN_TOKEN to the one in the worker's home, or to one from: respawn token create")
	// ErrUnknown is the error for a named token that the bucket does not have.
	ErrUnknown = sandbox.CodeDenied.Errorf("the token is wrong, or was revoked; an admin can make a new one")
)

// Bucket is what a [Registry] needs of the store.
type Bucket interface {
	Tokens(ctx context.Context, known []records.Token) ([]records.Token, error)
}

// Registry is one worker's knowledge of the named tokens. It reads the bucket only while they are in use. It is safe
// for concurrent use.
type Registry struct {
	Bucket Bucket

	latest      atomic.Pointer[reading]
	forgottenAt atomic.Pointer[time.Time]
	sharing     singleflight.Group
	// triedAt is when the last reading began, whether or not it succeeded. Only the reading under way uses it.
	triedAt time.Time
}

// reading is the tokens that the bucket had at some time after beganAt.
type reading struct {
	beganAt time.Time
	tokens  []records.Token
}

// Identify returns the holder of a named token. The error has [sandbox.CodeDenied] for a token that is not good, and
// [sandbox.CodeUnavailable] if the bucket cannot say.
func (r *Registry) Identify(ctx context.Context, value string) (Caller, error) {
	if !strings.HasPrefix(value, sandbox.TokenPrefix) {
		return Caller{}, errNotAToken
	}
	token, _, err := r.find(ctx, hasValue(value))
	if err != nil {
		return Caller{}, orUnavailable(err)
	}
	return Caller{Token: token, Value: value}, nil
}

// hasValue compares hashes, so the time that it takes says nothing of any token's value.
func hasValue(value string) func(records.Token) bool {
	hash := hashOf(value)
	return func(token records.Token) bool { return token.Hash == hash }
}

func orUnavailable(err error) error {
	if sandbox.CodeOf(err) == sandbox.CodeDenied {
		return err
	}
	// The cause is left out, since the caller may be anyone.
	return sandbox.CodeUnavailable.Errorf("the token cannot be checked, since the worker cannot read its bucket")
}

// Grants returns the secrets of the user with a name. The error is [ErrOwnerGone] if that user's token is gone
// or has expired, and has no code if the bucket cannot say.
func (r *Registry) Grants(ctx context.Context, name string) (sandbox.Grants, error) {
	isThatUser := func(token records.Token) bool { return token.Name == name && token.Role == sandbox.RoleUser }
	token, _, err := r.find(ctx, isThatUser)
	if sandbox.CodeOf(err) == sandbox.CodeDenied {
		return nil, ErrOwnerGone(name)
	}
	return token.Secrets, err
}

// ErrOwnerGone is the error for work on a sandbox of a user who no longer has a token.
func ErrOwnerGone(name string) error {
	return sandbox.CodeConflict.Errorf("the sandbox's owner %q has a token that was revoked or has expired; "+
		"an admin can make a new one of that name, or fork the sandbox", name)
}

// Watch returns, with the reason, once a named token is no longer known to be good or ctx has ended. The caller must
// have been identified just now.
func (r *Registry) Watch(ctx context.Context, caller Caller) error {
	confirmedAt := time.Now().Add(-freshFor)
	for {
		if err := pace.Sleep(ctx, watchEvery); err != nil {
			return err
		}
		giveUpAt := confirmedAt.Add(unconfirmedLimit)
		checking, cancel := context.WithDeadline(ctx, giveUpAt)
		_, seenAt, err := r.find(checking, hasValue(caller.Value))
		cancel()
		switch {
		case err == nil:
			confirmedAt = seenAt
		case sandbox.CodeOf(err) == sandbox.CodeDenied || !time.Now().Before(giveUpAt):
			return orUnavailable(err)
		}
	}
}

// Forget has the next check read the bucket, so that a revocation holds at once on the worker that made it.
func (r *Registry) Forget() { r.forgottenAt.Store(new(time.Now())) }

// find returns the token that matches if it is good, and a time after which the bucket had it.
func (r *Registry) find(ctx context.Context, matches func(records.Token) bool) (sandbox.Token, time.Time, error) {
	askedAt := time.Now()
	seen, err := r.readSince(ctx, r.oldestFresh(askedAt))
	if err == nil && !slices.ContainsFunc(seen.tokens, matches) {
		// Another worker may have made it a moment ago.
		seen, err = r.readSince(ctx, askedAt)
	}
	if err != nil {
		return sandbox.Token{}, time.Time{}, err
	}
	i := slices.IndexFunc(seen.tokens, matches)
	if i < 0 {
		return sandbox.Token{}, time.Time{}, ErrUnknown
	}
	token := seen.tokens[i].Token
	if token.IsExpired(time.Now()) {
		return sandbox.Token{}, time.Time{}, sandbox.CodeDenied.Errorf(
			"the token %q expired at %s; an admin can make a new one", token.Name, token.ExpiresAt.Format(time.RFC3339))
	}
	return token, seen.beganAt, nil
}

// oldestFresh returns the time at which a reading must have begun to be good now.
func (r *Registry) oldestFresh(now time.Time) time.Time {
	oldest := now.Add(-freshFor)
	if forgottenAt := r.forgottenAt.Load(); forgottenAt != nil && forgottenAt.After(oldest) {
		return *forgottenAt
	}
	return oldest
}

// readSince returns a reading that began no earlier than a time. All who wait for one share it.
func (r *Registry) readSince(ctx context.Context, since time.Time) (*reading, error) {
	read := func() (any, error) { return nil, r.read(context.WithoutCancel(ctx)) }
	for {
		if latest := r.latest.Load(); latest != nil && !latest.beganAt.Before(since) {
			return latest, nil
		}
		select {
		case result := <-r.sharing.DoChan("", read):
			if result.Err != nil {
				return nil, result.Err
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (r *Registry) read(ctx context.Context) error {
	time.Sleep(time.Until(r.triedAt.Add(readGap)))
	r.triedAt = time.Now()
	var known []records.Token
	if latest := r.latest.Load(); latest != nil {
		known = latest.tokens
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	all, err := r.Bucket.Tokens(ctx, known)
	if err != nil {
		return fmt.Errorf("the tokens cannot be read: %w", err)
	}
	r.latest.Store(&reading{beganAt: r.triedAt, tokens: all})
	return nil
}
