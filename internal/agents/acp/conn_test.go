package acp_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/sandbox"
)

// answeredWith calls a peer that writes these lines, and then hangs up, once it has read the request.
func answeredWith(t *testing.T, lines string, handlers map[string]acp.Handler) (string, error) {
	ours, theirs := net.Pipe()
	t.Cleanup(func() { _ = ours.Close() })
	go func() {
		defer theirs.Close()
		_, _ = bufio.NewReader(theirs).ReadString('\n')
		_, _ = io.WriteString(theirs, lines) // we may hang up first
	}()
	return acp.Call[string](t.Context(), acp.NewConn(t.Context(), ours, ours, handlers), "ask", struct{}{})
}

func answer(result string) string { return `{"jsonrpc":"2.0","id":0,"result":"` + result + `"}` }

func TestAMessageMayBe64MiBAndNoMore(t *testing.T) {
	if testing.Short() {
		t.Skip("it parses 64 MiB")
	}
	fits := strings.Repeat("x", sandbox.MaxACPMessageBytes-len(answer("")))
	result, err := answeredWith(t, answer(fits)+"\n", nil)
	require.NoError(t, err)
	require.Equal(t, len(fits), len(result))

	_, err = answeredWith(t, answer(fits+"x")+"\n", nil)
	require.ErrorIs(t, err, acp.ErrTooLong)
	require.ErrorContains(t, err, "64MiB")
}

func TestLinesThatAreNoMessageArePassedOver(t *testing.T) {
	result, err := answeredWith(t, "Welcome!\n\n{broken\n{\"level\":\"info\"}\n"+answer("yes")+"\r\n", nil)
	require.NoError(t, err)
	require.Equal(t, "yes", result)
}

func TestEveryNotificationIsHandledInOrderBeforeTheAnswerThatFollows(t *testing.T) {
	var lines strings.Builder
	var want, got []string
	for i := range 2000 {
		want = append(want, fmt.Sprintf("[%d]", i))
		fmt.Fprintf(&lines, `{"jsonrpc":"2.0","method":"news","params":[%d]}`+"\n", i)
	}
	_, err := answeredWith(t, lines.String()+answer("")+"\n", map[string]acp.Handler{
		"news": func(_ context.Context, _ *acp.Conn, params json.RawMessage) (json.RawMessage, error) {
			got = append(got, string(params))
			return nil, nil
		},
	})
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestAPeerThatRefusesIsToldFromOneThatHangsUp(t *testing.T) {
	var refusal *acp.Error
	const refused = `{"jsonrpc":"2.0","id":0,"error":{"code":-32000,"message":"log in","data":"first"}}`
	_, err := answeredWith(t, refused+"\n", nil)
	require.ErrorAs(t, err, &refusal)
	require.EqualError(t, err, `log in (-32000): "first"`)

	_, err = answeredWith(t, "", nil)
	require.Error(t, err)
	require.NotErrorAs(t, err, &refusal)
}
