package runtimes

import "context"

type untrustedImageKey struct{}

// WithUntrustedImage marks the calls that are made for a sandbox behind the gateway. What a runtime starts on the side
// for them, to examine an image or as a helper, must run nothing of that image while it has a network. That takes care
// only on a runtime whose containers lose their network some time after they start, as pods do.
func WithUntrustedImage(ctx context.Context) context.Context {
	return context.WithValue(ctx, untrustedImageKey{}, true)
}

// HasUntrustedImage reports whether a context comes from [WithUntrustedImage].
func HasUntrustedImage(ctx context.Context) bool { return ctx.Value(untrustedImageKey{}) != nil }
