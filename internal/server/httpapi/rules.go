package httpapi

import (
	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/tokens"
)

// rule says who may call a route. It does not say on what: for a user, the service passes over all that is not its own.
type rule int

const (
	// nobody is the rule of a route that has none.
	nobody rule = iota
	// everyone is for a route that neither runs nor wakes anything, and writes nothing for a viewer.
	everyone
	adminsAndUsers
	adminsAndViewers
	admins
	// workers is for the workers' own token alone.
	workers
)

func (r rule) admits(caller tokens.Caller) bool {
	switch r {
	case everyone:
		return true
	case adminsAndUsers:
		return caller.IsAdmin() || caller.IsUser()
	case adminsAndViewers:
		return caller.IsAdmin() || caller.IsViewer()
	case admins:
		return caller.IsAdmin()
	case workers:
		return !caller.IsNamed()
	default:
		return false
	}
}

// rules has the rule of every route, by the pattern that it is registered under.
var rules = func() map[string]rule {
	const (
		v1           = api.Prefix
		box          = v1 + sandboxRoute
		conversation = v1 + conversationRoute
		tree         = box + "/working-trees/{tree}"
		apps         = v1 + "/app-conversations"
	)
	return map[string]rule{
		// The installation. What only an admin should know is left out of info and checks.
		"GET " + v1 + "/openapi.json":        everyone,
		"GET " + v1 + "/openapi.yaml":        everyone,
		"GET " + v1 + "/openapi-3.0.json":    everyone,
		"GET " + v1 + "/openapi-3.0.yaml":    everyone,
		"GET " + v1 + "/info":                everyone,
		"GET " + v1 + "/checks":              everyone,
		"GET " + v1 + "/hosts":               everyone,
		"POST " + v1 + "/hosts/{host}/drain": admins,
		"GET " + v1 + "/tokens":              adminsAndViewers,
		"POST " + v1 + "/tokens":             admins,
		"DELETE " + v1 + "/tokens/{token}":   admins,
		"GET /metrics":                       adminsAndViewers,
		"POST " + api.ObservePath:            workers,
		noRoute:                              everyone,

		// Reading sandboxes.
		"GET " + v1 + "/status":                everyone,
		"GET " + v1 + "/wait":                  everyone,
		"GET " + v1 + "/df":                    everyone,
		"GET " + box + "/status":               everyone,
		"GET " + box + "/checkpoints":          everyone,
		"GET " + box + "/operations/{request}": everyone,
		"GET " + box + "/setup-log":            everyone,
		"GET " + box + "/egress":               everyone,
		"GET " + box + "/files":                everyone,
		"GET " + box + "/unsaved":              everyone,
		"GET " + box + "/terminals":            everyone,
		"GET " + box + "/ssh-host-key":         everyone,
		"GET " + box + "/uploads/{checksum}":   everyone,

		// Reading conversations.
		"GET " + conversation + "/turns":               everyone,
		"GET " + conversation + "/turns/{turn}":        everyone,
		"GET " + conversation + "/turns/{turn}/events": everyone,
		"GET " + conversation + "/editable":            everyone,
		"GET " + conversation + "/diff":                everyone,
		"GET " + conversation + "/diff-stat":           everyone,
		"GET " + conversation + "/rewind-plan":         everyone,
		"GET " + conversation + "/session":             everyone,
		"GET " + conversation + "/commands":            everyone,

		// These read too, but they wake the sandbox and run git in it.
		"GET " + box + "/bundle": adminsAndUsers,
		"GET " + box + "/work":   adminsAndUsers,

		// Changing sandboxes.
		"POST " + v1 + "/sandboxes":    adminsAndUsers,
		"PATCH " + box:                 adminsAndUsers,
		"DELETE " + box:                adminsAndUsers,
		"POST " + box + "/pause":       adminsAndUsers,
		"POST " + box + "/stop":        adminsAndUsers,
		"POST " + box + "/resume":      adminsAndUsers,
		"POST " + box + "/wake":        adminsAndUsers,
		"POST " + box + "/restart":     adminsAndUsers,
		"POST " + box + "/reset":       adminsAndUsers,
		"POST " + box + "/recycle":     adminsAndUsers,
		"POST " + box + "/archive":     adminsAndUsers,
		"POST " + box + "/checkpoints": adminsAndUsers,
		"POST " + box + "/restore":     adminsAndUsers,
		"POST " + box + "/abort":       adminsAndUsers,
		"POST " + box + "/uploads":     adminsAndUsers,
		"POST " + box + "/sync":        adminsAndUsers,
		"GET " + tree + "/changes":     adminsAndUsers, // It begins an apply, which ends in a write.
		"POST " + tree + "/compare":    adminsAndUsers,
		"POST " + tree + "/applied":    adminsAndUsers,
		"POST " + tree + "/merged":     adminsAndUsers,

		// Reaching into sandboxes.
		"POST " + box + "/exec":                     adminsAndUsers,
		"POST " + box + "/exec-stream":              adminsAndUsers,
		"POST " + box + "/port-stream":              adminsAndUsers,
		"POST " + box + "/ssh-stream":               adminsAndUsers,
		"PUT " + box + "/files":                     adminsAndUsers,
		"POST " + conversation + "/terminal":        adminsAndUsers,
		"POST " + conversation + "/terminal-stream": adminsAndUsers,

		// Changing conversations.
		"POST " + box + "/conversations":    adminsAndUsers,
		"DELETE " + conversation:            adminsAndUsers,
		"POST " + conversation + "/prompt":  adminsAndUsers,
		"POST " + conversation + "/steer":   adminsAndUsers,
		"POST " + conversation + "/cancel":  adminsAndUsers,
		"POST " + conversation + "/fork":    adminsAndUsers,
		"POST " + conversation + "/summary": adminsAndUsers,
		"POST " + conversation + "/rewind":  adminsAndUsers,
		"POST " + conversation + "/import":  adminsAndUsers,

		// Trials.
		"POST " + conversation + "/try":          adminsAndUsers,
		"POST " + conversation + "/adopt":        adminsAndUsers,
		"POST " + conversation + "/bisect":       adminsAndUsers,
		"POST " + box + "/run":                   adminsAndUsers,
		"GET " + box + "/runs/{request}/patch":   everyone,
		"GET " + box + "/runs/{request}/changes": everyone,

		// OpenHands.
		"GET " + v1 + "/sandboxes":            everyone,
		"GET " + v1 + "/sandboxes/search":     everyone,
		"GET " + apps:                         everyone,
		"GET " + apps + "/search":             everyone,
		"GET " + apps + "/count":              everyone,
		"GET " + apps + "/start-tasks":        everyone,
		"POST " + apps:                        adminsAndUsers,
		"POST " + apps + "/{id}/clear":        adminsAndUsers,
		"POST " + apps + "/{id}/send-message": adminsAndUsers,
		"DELETE " + apps + "/{id}":            adminsAndUsers,
	}
}()
