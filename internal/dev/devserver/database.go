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

// databaseDir is the folder of the home that has Temporal's files.
const databaseDir = "temporal"

// schemaFile is written once the database has its tables. Temporal neither checks nor migrates the schema of a
// SQLite database, so the file says which schema that was.
const schemaFile = databaseDir + "/schema"

const currentSchema = sqlite.Version + " " + sqlite.VisibilityVersion

// openDatabase returns the settings of the database in a home, which it creates if need be.
//
// The visibility store, which the UI's lists come from, has a file of its own. A write to it takes as long as a step
// of a workflow, which would otherwise have to wait for it.
func openDatabase(dir home.Dir) (config.Persistence, error) {
	workflows := sqliteConfig(dir, "temporal.db", "full")
	visibility := sqliteConfig(dir, "visibility.db", "normal")

	storedSchema, err := dir.Read(schemaFile)
	if err != nil {
		return config.Persistence{}, err
	}
	_, statErr := os.Stat(workflows.DatabaseName)
	switch {
	case storedSchema == "" || errors.Is(statErr, fs.ErrNotExist):
		if err := createDatabase(dir, workflows, visibility); err != nil {
			return config.Persistence{}, err
		}
	case storedSchema != currentSchema:
		return config.Persistence{}, sandbox.CodeFailed.Errorf(
			"%s has Temporal's schema %q, and this respawn needs %q; remove that folder: the bucket has every sandbox",
			dir.Path(databaseDir), storedSchema, currentSchema)
	}
	return config.Persistence{
		DefaultStore:     "workflows",
		VisibilityStore:  "lists",
		NumHistoryShards: 1,
		DataStores:       map[string]config.DataStore{"workflows": {SQL: workflows}, "lists": {SQL: visibility}},
	}, nil
}

// sqliteConfig describes one SQLite file. The file gets one connection, which holds its lock throughout.
func sqliteConfig(dir home.Dir, name, synchronous string) *config.SQL {
	return &config.SQL{
		PluginName:   sqliteplugin.PluginName,
		DatabaseName: dir.Path(databaseDir, name),
		ConnectAttributes: map[string]string{
			"mode":         "rwc",
			"journal_mode": "wal",
			"locking_mode": "exclusive",
			"temp_store":   "memory",
			"synchronous":  synchronous,
		},
	}
}

// createDatabase makes the tables and the namespace, in place of whatever an unfinished attempt has left.
func createDatabase(dir home.Dir, workflows, visibility *config.SQL) error {
	searchAttributes := map[string]enums.IndexedValueType{
		wire.SandboxAttribute: enums.INDEXED_VALUE_TYPE_KEYWORD,
		wire.OutcomeAttribute: enums.INDEXED_VALUE_TYPE_KEYWORD,
	}
	namespace, err := sqlite.NewNamespaceConfig(clusterName, dev.Namespace, false, searchAttributes)
	if err != nil {
		return err
	}
	namespace.Detail.Config.Retention = durationpb.New(retention)

	if err := os.RemoveAll(dir.Path(databaseDir)); err != nil {
		return err
	}
	if err := os.MkdirAll(dir.Path(databaseDir), 0o700); err != nil {
		return err
	}
	if err := sqlite.SetupSchema(workflows); err != nil {
		return err
	}
	if err := sqlite.SetupSchema(visibility); err != nil {
		return err
	}
	if err := sqlite.CreateNamespaces(workflows, namespace); err != nil {
		return err
	}
	return dir.Write(schemaFile, currentSchema)
}
