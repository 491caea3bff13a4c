// Package openhands has the routes of OpenHands' app server, with its field names and status words.
// It is part of the server, and translates to the same service as respawn's own routes do.
package openhands

import (
	"github.com/danielgtaylor/huma/v2"

	"github.com/respawn/respawn/internal/server/httpapi/route"
	"github.com/respawn/respawn/internal/server/service"
)

type routes struct{ service *service.Service }

// AddRoutes adds the routes that respawn does not have under the same paths already.
func AddRoutes(router huma.API, s *service.Service) {
	r := routes{service: s}
	route.JSON(router, "GET /sandboxes", "Sandboxes by id", r.sandboxesByID)
	route.JSON(router, "GET /sandboxes/search", "A page of sandboxes", r.searchSandboxes)

	const all = "/app-conversations"
	route.JSON(router, "POST "+all, "Start a conversation, in a new sandbox unless one is named", r.start)
	route.JSON(router, "GET "+all+"/start-tasks", "Start tasks by id", r.startTasksByID)
	route.JSON(router, "GET "+all, "Conversations by id", r.conversationsByID)
	route.JSON(router, "GET "+all+"/search", "A page of conversations", r.searchConversations)
	route.JSON(router, "GET "+all+"/count", "The number of conversations", r.countConversations)

	const one = all + "/{id}"
	route.JSON(router, "POST "+one+"/clear", "A new conversation in the same sandbox", r.clear)
	route.JSON(router, "POST "+one+"/send-message", "Queue a prompt", r.sendMessage)
	route.JSON(router, "DELETE "+one, "Remove a conversation, and with the last its sandbox", r.remove)
}
