package devserver

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/server/common/config"
	sqliteplugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/schema/sqlite"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/respawn/respawn/internal/dev"
	"github.com/respawn/respawn/internal/home"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

const retention = 30 * 24 * time.Hour

// schemaFile is written once the database has its tables. SQLite gets no migration and no check of
// its own, so the file says which schema that was.
const schemaFile = "temporal/schema"

// sqliteFile gets one connection, which holds the file's lock throughout.
func sqliteFile(dir home.Dir, name, synchronous string) *config.SQL {
	return &config.SQL{PluginName: sqliteplugin.PluginName, DatabaseName: dir.Path("temporal", name), ConnectAttributes: map[string]string{
		"mode": "rwc", "journal_mode": "wal", "locking_mode": "exclusive", "temp_store": "memory", "synchronous": synchronous,
	}}
}

// openDatabase gives the UI's lists a file of their own, since a write to them takes as long as a
// step of a workflow, which would have to wait for it.
func openDatabase(dir home.Dir) (config.Persistence, error) {
	const schema = sqlite.Version + " " + sqlite.VisibilityVersion
	workflows, lists := sqliteFile(dir, "temporal.db", "full"), sqliteFile(dir, "visibility.db", "normal")
	database := config.Persistence{
		DefaultStore: "workflows", VisibilityStore: "lists", NumHistoryShards: 1,
		DataStores: map[string]config.DataStore{"workflows": {SQL: workflows}, "lists": {SQL: lists}},
	}
	stored, err := dir.Read(schemaFile)
	if _, missing := os.Stat(workflows.DatabaseName); errors.Is(missing, fs.ErrNotExist) {
		stored = ""
	}
	switch {
	case err != nil || stored == schema:
		return database, err
	case stored != "":
		return database, sandbox.CodeFailed.Errorf("%s has Temporal's schema %q, and this respawn needs %q; remove that folder: the bucket has every sandbox",
			dir.Path("temporal"), stored, schema)
	}
	namespace, err := sqlite.NewNamespaceConfig(clusterName, dev.Namespace, false, map[string]enums.IndexedValueType{
		wire.SandboxAttribute: enums.INDEXED_VALUE_TYPE_KEYWORD, wire.OutcomeAttribute: enums.INDEXED_VALUE_TYPE_KEYWORD,
	})
	if err != nil {
		return database, err
	}
	namespace.Detail.Config.Retention = durationpb.New(retention)
	for _, step := range []func() error{
		func() error { return os.RemoveAll(dir.Path("temporal")) },
		func() error { return os.MkdirAll(dir.Path("temporal"), 0o700) },
		func() error { return sqlite.SetupSchema(workflows) },
		func() error { return sqlite.SetupSchema(lists) },
		func() error { return sqlite.CreateNamespaces(workflows, namespace) },
	} {
		if err := step(); err != nil {
			return database, err
		}
	}
	return database, dir.Write(schemaFile, schema)
}
