package runtimes_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

var someInstall = runtimes.Install{ID: "some", Layer: "some-workspace"}

// keep has the host keep [someInstall] with nothing in it. It returns the image, and how each fill was asked for.
func (i installation) keep(fillErr error) (image string, fills []bool, err error) {
	fill := func(ctx context.Context, container string, withWorkspace bool) error {
		fills = append(fills, withWorkspace)
		return errors.Join(fillErr, i.Stop(ctx, container))
	}
	image, err = i.KeepInstall(i.t.Context(), someInstall, i.image, fill)
	return image, fills, err
}

// startOn starts a container on [someInstall], and returns the layer that its workspace is an overlay on.
func (i installation) startOn(image string) (c runtimes.Container, lowerLayer string) {
	ctx := i.t.Context()
	c = i.describe()
	c.Image = image
	c.Install = someInstall
	_, err := i.Create(ctx, c)
	require.NoError(i.t, err)
	require.NoError(i.t, i.Start(ctx, c))
	guests := &runtimes.Guests{Runtime: i.Runtime}
	defer guests.Close()
	guest, err := guests.Guest(ctx, c.Name)
	require.NoError(i.t, err)
	status, err := guestapi.GetInstallStatus.Do(ctx, guest, guestapi.None{})
	require.NoError(i.t, err)
	return c, status.LowerLayer
}

func (i installation) drops() bool {
	dropped, err := i.DropInstall(i.t.Context(), someInstall.ID)
	require.NoError(i.t, err)
	return dropped
}

func TestAnInstallIsUnpackedOnceAndStaysWhileAVolumeLiesOnIt(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, newInstallation func(*testing.T) installation) {
		ctx, i := t.Context(), newInstallation(t)
		_, _, err := i.keep(io.ErrUnexpectedEOF)
		if !i.Capabilities().KeepsInstalls {
			require.ErrorIs(t, err, errors.ErrUnsupported)
			return
		}
		require.ErrorIs(t, err, io.ErrUnexpectedEOF)
		image, fills, err := i.keep(nil)
		require.NoError(t, err)
		require.Equal(t, []bool{true}, fills, "a fill that failed does not count")
		again, fills, err := i.keep(nil)
		require.NoError(t, err)
		require.Equal(t, image, again)
		require.Empty(t, fills)

		c, lowerLayer := i.startOn(image)
		require.Equal(t, someInstall.Layer, lowerLayer)
		require.Len(t, i.list(runtimes.Volumes), 2, "an overlay is listed as one volume")
		require.False(t, i.drops())
		require.NoError(t, i.Remove(ctx, runtimes.Containers, c.Name))
		require.False(t, i.drops())
		require.NoError(t, i.Remove(ctx, runtimes.Volumes, c.Workspace))
		require.Len(t, i.list(runtimes.Volumes), 1)
		require.True(t, i.drops())
		kept, err := i.KeptInstalls(ctx)
		require.NoError(t, err)
		require.Empty(t, kept)
	})
}

// breakOverlays puts a proxy in front of the engine, which gives each overlay an option that the kernel refuses.
func breakOverlays(t *testing.T, engine testenv.Engine) {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "engine"})
	proxy.Transport = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", strings.TrimPrefix(string(engine), "unix://"))
	}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/volumes/create") {
			body, _ := io.ReadAll(r.Body)
			body = bytes.ReplaceAll(body, []byte("redirect_dir=on"), []byte("redirect_dir=no"))
			r.Body = io.NopCloser(bytes.NewReader(body))
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	t.Setenv("DOCKER_HOST", "tcp://"+server.Listener.Addr().String())
}

func TestAnEngineThatCannotMountOverlaysGivesEachWorkspaceAPlainVolume(t *testing.T) {
	engine := testenv.Docker(t)
	image := engine.Image(t, testenv.Base)
	breakOverlays(t, engine)
	i := onDockerWith(t, image)

	image, fills, err := i.keep(nil)
	require.NoError(t, err)
	require.Equal(t, []bool{false}, fills)
	c, lowerLayer := i.startOn(image)
	require.Empty(t, lowerLayer)
	require.Equal(t, sandbox.Running, i.state(runtimes.Containers, c.Name))
}
