package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// find returns the record of the sandbox with a name or an id.
func (s *Server) find(ctx context.Context, nameOrID string) (records.Sandbox, error) {
	record, err := s.Host.Store.Find(ctx, nameOrID)
	if sandbox.CodeOf(err) == sandbox.CodeNotFound {
		if byID, idErr := s.Host.Store.Box(nameOrID).Record(ctx); idErr == nil && byID != nil {
			return *byID, nil
		}
	}
	return record, err
}

func (s *Server) status(ctx context.Context, nameOrID string) (sandbox.Sandbox, error) {
	record, err := s.find(ctx, nameOrID)
	if err != nil {
		return sandbox.Sandbox{}, err
	}
	agenda := make(chan *wire.Agenda, 1)
	go func() { agenda <- s.agendaOf(ctx, record.Name) }()
	view, err := s.view(ctx, record, s.sight(ctx, []records.Sandbox{record})[0])
	return s.withAgenda(ctx, view, <-agenda), err
}

func (s *Server) list(ctx context.Context, labels []string) ([]sandbox.Sandbox, error) {
	found, err := s.Host.Store.All(ctx)
	if err != nil {
		return nil, err
	}
	return s.views(ctx, slices.DeleteFunc(found, func(r records.Sandbox) bool {
		return slices.ContainsFunc(labels, func(label string) bool {
			key, value, _ := strings.Cut(label, "=")
			has, isSet := r.Settings.Spec.Labels[key]
			return !isSet || has != value
		})
	}))
}

// views returns sandboxes as their hosts show them to be.
func (s *Server) views(ctx context.Context, found []records.Sandbox) ([]sandbox.Sandbox, error) {
	sightings := s.sight(ctx, found)
	views := make([]sandbox.Sandbox, len(found))
	var group errgroup.Group
	group.SetLimit(16)
	for i, record := range found {
		group.Go(func() (err error) {
			views[i], err = s.view(ctx, record, sightings[i])
			if isBusy(views[i]) { // only then can a request be waiting, and a query for each would be slow
				views[i] = s.withAgenda(ctx, views[i], s.agendaOf(ctx, record.Name))
			}
			return err
		})
	}
	return views, group.Wait()
}

func (s *Server) view(ctx context.Context, record records.Sandbox, seen sighting) (sandbox.Sandbox, error) {
	box := s.Host.Store.Box(record.ID)
	conversations, err := box.Conversations(ctx)
	if sandbox.CodeOf(err) != "" {
		seen.warning = err.Error()
	} else if err != nil {
		return sandbox.Sandbox{}, err
	}
	operation := s.operationOf(ctx, record)
	if operation == nil && seen.known {
		observed := record.Observed(seen.found)
		if observed.State != record.State || observed.Current != record.Current {
			// The difference may be the work of an operation that began after the record was read.
			if newer, err := box.Record(ctx); err == nil && newer != nil && newer.Stamp != record.Stamp {
				observed, operation = *newer, s.operationOf(ctx, *newer)
			}
		}
		record = observed
	}
	view := record.View(conversations)
	if view.Operation = operation; seen.warning != "" {
		view.Warnings = append(view.Warnings, seen.warning)
	}
	if !isBusy(view) {
		view.NextIdle = record.Settings.Spec.Idle.Next(view.State, view.ActiveAt)
	}
	return view, nil
}

func isBusy(view sandbox.Sandbox) bool {
	return view.Operation != nil || slices.ContainsFunc(view.Conversations, func(c sandbox.Conversation) bool { return c.Live })
}

// agendaOf returns nil if the entity does not answer soon.
func (s *Server) agendaOf(ctx context.Context, name string) *wire.Agenda {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	agenda, err := s.Host.Ops.Agenda(ctx, name)
	if err != nil {
		return nil
	}
	return &agenda
}

// withAgenda adds what only the entity knows: its queue, its timer, and an operation that writes no
// intent, as a checkpoint does not.
func (s *Server) withAgenda(ctx context.Context, view sandbox.Sandbox, agenda *wire.Agenda) sandbox.Sandbox {
	if agenda == nil {
		return view
	}
	view.Queue = append(view.Queue, agenda.Queue...)
	if view.NextIdle != nil && agenda.NextIdle != nil && agenda.NextIdle.At.After(view.NextIdle.At) {
		view.NextIdle = agenda.NextIdle // a stage that failed is put off
	}
	if running := agenda.Operation; view.Operation == nil && running != nil {
		view.Operation = s.describe(ctx, view.Name, *running)
	}
	return view
}

// operationOf returns nil if no operation is in flight. If Temporal cannot say, the intent is believed.
func (s *Server) operationOf(ctx context.Context, record records.Sandbox) *sandbox.Operation {
	if record.Intent == nil {
		return nil
	}
	return s.describe(ctx, record.Name, sandbox.Queued{RequestID: record.Intent.Request, Name: record.Intent.Operation})
}

// describe returns nil for a request that has ended.
func (s *Server) describe(ctx context.Context, name string, request sandbox.Queued) *sandbox.Operation {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	id := wire.Request{Sandbox: name, ID: request.RequestID}.WorkflowID()
	progress, err := s.Host.Ops.Describe(ctx, id)
	if err == nil && !progress.Running {
		return nil
	}
	return &sandbox.Operation{Name: request.Name, Step: cmp.Or(progress.Step.Label, "Working"), Detail: progress.Detail, WorkflowID: id}
}

// sighting is what a host has of a sandbox, if that is known.
type sighting struct {
	found   records.Observation
	known   bool
	warning string
}

// sight asks each host once about all of its sandboxes.
func (s *Server) sight(ctx context.Context, found []records.Sandbox) []sighting {
	ctx, cancel := context.WithTimeout(ctx, 8*time.Second)
	defer cancel()
	byHost := map[string][]int{}
	for i, record := range found {
		if len(record.Current.Volumes()) > 0 {
			byHost[record.Current.Host] = append(byHost[record.Current.Host], i)
		}
	}
	sightings := make([]sighting, len(found))
	var asking sync.WaitGroup
	for name, indexes := range byHost {
		asking.Go(func() {
			placements := make([]records.Placement, len(indexes))
			for n, i := range indexes {
				placements[n] = found[i].Current
			}
			for n, seen := range s.sightOn(ctx, name, placements) {
				sightings[indexes[n]] = seen
			}
		})
	}
	asking.Wait()
	return sightings
}

func (s *Server) sightOn(ctx context.Context, name string, placements []records.Placement) []sighting {
	if standing, _ := s.Host.Standing(ctx, name); standing.Lost { // if that cannot be read, the host is asked
		return slices.Repeat([]sighting{{known: true, warning: "host " + name + " is lost; a resume takes the last checkpoint to another"}}, len(placements))
	}
	found, err := s.lookOn(ctx, name, placements)
	if err != nil || len(found) != len(placements) {
		return slices.Repeat([]sighting{{warning: "host " + name + " or its engine does not answer, so this is the state last recorded"}}, len(placements))
	}
	sightings := make([]sighting, len(found))
	for i := range found {
		sightings[i] = sighting{found: found[i], known: true}
	}
	return sightings
}

func (s *Server) lookOn(ctx context.Context, name string, placements []records.Placement) (found []records.Observation, err error) {
	if name == s.Host.Name {
		return s.Host.LookAll(ctx, placements)
	}
	other, err := s.Host.Store.Host(ctx, name)
	if err != nil {
		return nil, err
	}
	body, _ := json.Marshal(placements) // strings and numbers always encode
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, other.URL+"/internal/look", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+s.Token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	err = errors.Join(json.NewDecoder(response.Body).Decode(&found), response.Body.Close())
	return found, err
}

// serveLook answers another worker.
func (s *Server) serveLook(w http.ResponseWriter, r *http.Request) {
	var placements []records.Placement
	var found []records.Observation
	err := json.NewDecoder(r.Body).Decode(&placements)
	if err == nil {
		found, err = s.Host.LookAll(r.Context(), placements)
	}
	if err != nil {
		fail(w, err)
		return
	}
	respond(w, http.StatusOK, found)
}
