package tokens_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/tokens"
	"github.com/respawn/respawn/sandbox"
)

// These tests run on synctest's clock.

// bucket holds tokens in memory, and counts its readings.
type bucket struct {
	mu       sync.Mutex
	tokens   []records.Token
	readings int
	// fault, if set, takes the place of a reading.
	fault func(context.Context) error
}

func (b *bucket) Tokens(ctx context.Context, _ []records.Token) ([]records.Token, error) {
	b.mu.Lock()
	b.readings++
	all, fault := b.tokens, b.fault
	b.mu.Unlock()
	if fault != nil {
		return nil, fault(ctx)
	}
	return all, nil
}

func (b *bucket) change(edit func(*bucket)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	edit(b)
}

func (b *bucket) add(spec sandbox.TokenSpec) string {
	record, value := tokens.Issue(spec, records.Owner{}, time.Now())
	b.change(func(b *bucket) { b.tokens = append(b.tokens, record) })
	return value
}

func breakDown(b *bucket) { b.fault = func(context.Context) error { return errors.New("it is down") } }

func hang(b *bucket) {
	b.fault = func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}
}

func TestATokenThatAnotherWorkerHasJustMadeIsGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &bucket{}
		registry := &tokens.Registry{Bucket: b}
		for _, name := range []string{"alice", "bob"} {
			time.Sleep(time.Millisecond)
			caller, err := registry.Identify(t.Context(), b.add(sandbox.TokenSpec{Name: name}))
			require.NoError(t, err)
			require.Equal(t, records.Owner{Name: name, Restricted: true}, caller.Owner())
		}
	})
}

func TestWrongTokensShareTheirReadings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &bucket{}
		registry := &tokens.Registry{Bucket: b}
		_, err := registry.Identify(t.Context(), "not one of ours")
		require.Equal(t, sandbox.CodeDenied, sandbox.CodeOf(err))
		require.ErrorContains(t, err, "the token is missing or wrong")
		require.Zero(t, b.readings)

		var asking sync.WaitGroup
		for range 1000 {
			time.Sleep(time.Millisecond)
			asking.Go(func() {
				_, err := registry.Identify(t.Context(), sandbox.TokenPrefix+"wrong")
				assert.ErrorIs(t, err, tokens.ErrUnknown)
			})
		}
		asking.Wait()
		require.LessOrEqual(t, b.readings, 6)
	})
}

func TestATokenIsGoodForLessThanTenSecondsAfterItsEnd(t *testing.T) {
	ends := map[string]struct {
		edit func(*bucket)
		code sandbox.Code
	}{
		"it is revoked":    {func(b *bucket) { b.tokens = nil }, sandbox.CodeDenied},
		"it expires":       {func(*bucket) {}, sandbox.CodeDenied},
		"the bucket fails": {breakDown, sandbox.CodeUnavailable},
		"the bucket hangs": {hang, sandbox.CodeUnavailable},
	}
	for name, end := range ends {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := &bucket{}
				registry := &tokens.Registry{Bucket: b}
				spec := sandbox.TokenSpec{Name: "alice"}
				if name == "it expires" {
					spec.Expires = sandbox.Duration(time.Minute)
				}
				value := b.add(spec)
				caller, err := registry.Identify(t.Context(), value)
				require.NoError(t, err)

				endsAt := time.Now().Add(time.Minute)
				time.AfterFunc(time.Minute, func() { b.change(end.edit) })
				require.Equal(t, end.code, sandbox.CodeOf(registry.Watch(t.Context(), caller)))
				require.WithinRange(t, time.Now(), endsAt, endsAt.Add(9*time.Second))
				_, err = registry.Identify(t.Context(), value)
				require.Equal(t, end.code, sandbox.CodeOf(err))
			})
		})
	}
}

func TestAStreamOutlastsAShortOutageOfTheBucket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &bucket{}
		registry := &tokens.Registry{Bucket: b}
		caller, err := registry.Identify(t.Context(), b.add(sandbox.TokenSpec{Name: "alice"}))
		require.NoError(t, err)
		time.AfterFunc(10*time.Second, func() { b.change(breakDown) })
		time.AfterFunc(13*time.Second, func() { b.change(func(b *bucket) { b.fault = nil }) })
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute+time.Second/2)
		defer cancel()
		require.ErrorIs(t, registry.Watch(ctx, caller), context.DeadlineExceeded)
	})
}

func TestGrantsAreThoseOfAUsersTokenWhileThatIsGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &bucket{}
		registry := &tokens.Registry{Bucket: b}
		named := sandbox.Grants{"ANTHROPIC_API_KEY": {"Proxy.Example.com"}, "NPM_TOKEN": nil}
		b.add(sandbox.TokenSpec{Name: "alice", Secrets: named, Expires: sandbox.Duration(time.Hour)})
		b.add(sandbox.TokenSpec{Name: "bob", NoAgentKeys: true})
		b.add(sandbox.TokenSpec{Name: "root", Role: sandbox.RoleAdmin})

		grants, err := registry.Grants(t.Context(), "alice")
		require.NoError(t, err)
		require.Equal(t, sandbox.Grants{
			"ANTHROPIC_API_KEY": {"proxy.example.com"},
			"OPENAI_API_KEY":    {"api.openai.com"},
			"GEMINI_API_KEY":    {"generativelanguage.googleapis.com"},
			"NPM_TOKEN":         {},
		}, grants)
		grants, err = registry.Grants(t.Context(), "bob")
		require.NoError(t, err)
		require.Empty(t, grants)

		time.Sleep(time.Hour)
		for _, name := range []string{"alice", "root", "unknown"} {
			_, err = registry.Grants(t.Context(), name)
			require.Equal(t, sandbox.CodeConflict, sandbox.CodeOf(err), name)
		}

		b.change(breakDown)
		time.Sleep(time.Minute)
		_, err = registry.Grants(t.Context(), "bob")
		require.Error(t, err)
		require.Empty(t, sandbox.CodeOf(err), "an outage is no revocation")
	})
}
