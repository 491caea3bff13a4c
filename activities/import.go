package activities

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/agents/portable"
	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/secrets"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

// WriteImport stores the turns and the session blob of an uploaded session, and returns the conversation's
// record, which it leaves to be saved.
func (a *Activities) WriteImport(ctx context.Context, in steps.ImportInput) (imported steps.Imported, err error) {
	record := in.Target.Record
	subject := subjectOf(record)
	// A session is masked as it is uploaded, but a request may also name a plain upload.
	masks, err := a.masksFor(ctx, record, subject.Spec.Agent)
	if err != nil {
		return imported, err
	}
	upload, err := a.store.OpenUpload(ctx, record.Name, in.Upload)
	if err != nil {
		return imported, err
	}
	defer upload.Close()
	err = portable.Unpack(masks.Reader(upload), func(session portable.Session) error {
		imported, err = a.importSession(ctx, in, subject, session)
		return err
	})
	return imported, err
}

// loginFilesOf returns those of an agent's credentials that are files, and that its sandbox gets. They decide which
// provider its sessions name. Behind the gateway, a sandbox gets only one that its spec names.
func (a *Activities) loginFilesOf(
	ctx context.Context, subject secrets.Subject, agent sandbox.Agent,
) (map[string]string, error) {
	files := map[string]string{}
	for _, name := range agents.Credentials(agent) {
		isGiven := subject.Spec.Egress == nil || slices.Contains(subject.Spec.Secrets, name)
		if !agents.IsLoginFile(agent, name) || !isGiven {
			continue
		}
		value, err := a.secrets.Find(ctx, subject, name)
		if err != nil {
			return nil, err
		}
		if value != "" {
			files[name] = value
		}
	}
	return files, nil
}

func (a *Activities) importSession(
	ctx context.Context, in steps.ImportInput, subject secrets.Subject, session portable.Session,
) (steps.Imported, error) {
	target := in.Target
	conversation := target.Conversation
	conversation.Agent = sandbox.Agent{Name: session.Agent}
	credentials, err := a.loginFilesOf(ctx, subject, conversation.Agent)
	if err != nil {
		return steps.Imported{}, err
	}
	launch := agents.LaunchFor(conversation.Agent, "", subject.Spec.Env, credentials)
	provider := cmp.Or(launch.Env["MODEL_PROVIDER"], portable.CodexDefaultProvider)

	box := a.store.Box(target.Record.ID)
	layer, err := saveAsLayer(ctx, box, session, provider)
	if err != nil {
		return steps.Imported{}, err
	}
	writer := importWriter{box: box, conversation: conversation, sessionID: session.ID, by: in.By}
	damaged, err := writer.writeTurns(ctx, session)
	if err != nil {
		return steps.Imported{}, err
	}
	known := guestapi.Session{Agent: string(session.Agent), ID: session.ID, Turn: writer.conversation.Turns}
	blob := records.SessionBlob{Session: known, Layers: checkpoint.Snapshot{layer}}
	if err := writer.attachBlob(ctx, blob); err != nil {
		return steps.Imported{}, err
	}
	folder := transcript.CutBytes(session.Folder, transcript.MaxLabelBytes)
	return steps.Imported{Conversation: writer.conversation, Folder: folder, DamagedLines: damaged}, nil
}

// saveAsLayer stores a session as the layer that a guest would have made of it.
func saveAsLayer(
	ctx context.Context, box store.Box, session portable.Session, provider string,
) (checkpoint.Layer, error) {
	scratch, err := os.MkdirTemp("", "respawn-import-")
	if err != nil {
		return checkpoint.Layer{}, err
	}
	defer os.RemoveAll(scratch)
	tree := checkpoint.Tree{Dir: filepath.Join(scratch, "state"), Cache: filepath.Join(scratch, "cache")}
	place := portable.Place{StateFolder: tree.Dir, Folder: sandbox.ProjectDir, ID: session.ID, Provider: provider}
	if _, err := session.Install(place); err != nil {
		return checkpoint.Layer{}, err
	}
	plan, err := tree.Plan(nil)
	if err != nil {
		return checkpoint.Layer{}, err
	}
	defer plan.Close()

	// The layer goes through a file, so that nothing still reads the folder when that is removed.
	packed, err := os.Create(filepath.Join(scratch, "layer"))
	if err != nil {
		return checkpoint.Layer{}, err
	}
	defer packed.Close()
	id := records.NewID()
	if err := plan.Write(packed, id); err != nil {
		return checkpoint.Layer{}, err
	}
	if _, err := packed.Seek(0, io.SeekStart); err != nil {
		return checkpoint.Layer{}, err
	}
	return box.SaveLayer(ctx, store.Sessions, id, packed)
}
