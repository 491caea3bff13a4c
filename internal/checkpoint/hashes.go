package checkpoint

import (
	"io"
	"time"

	"github.com/zeebo/xxh3"
)

// This file has how a [Plan] learns the hash of a file, which it reads only if the cache cannot tell.

// minCtimeAge is how old a ctime must be before it can be relied on to move at the next write.
const minCtimeAge = 2 * ClockTick

// fileVersion is one state of a file. The inode alone would not do: a file that an overlay has copied up keeps that
// of its original.
type fileVersion struct {
	inode uint64
	ctime int64
}

func (e scannedEntry) version() fileVersion { return fileVersion{inode: e.inode, ctime: e.ctime} }

// hashOf returns the hash of a file in a folder, or zero if the file has gone.
func (p *Plan) hashOf(in *folder, e scannedEntry) (xxh3.Uint128, error) {
	if cached, ok := p.oldHashes[e.version()]; ok {
		p.validHashes[e.version()] = cached
		return cached, nil
	}
	cacheable := p.canCacheHash(e)
	actual, err := p.digestOf(in, e.Path)
	if cacheable && actual.hash != (xxh3.Uint128{}) {
		p.rememberHash(e, actual.hash)
	}
	return actual.hash, err
}

// digestOf reads a file in a folder. It returns zero if the file has gone.
func (p *Plan) digestOf(in *folder, name string) (digest, error) {
	file, stat, err := in.openRegular(name)
	if err != nil || file == nil {
		return digest{}, err
	}
	defer file.Close()
	p.digester.reset(stat.Size)
	if p.tree.Filter == nil {
		err = in.copyRange(&p.digester, file, 0, stat.Size, p.tree.reportProgress)
	} else {
		err = in.copy(&p.digester, io.LimitReader(p.contentOf(file), stat.Size))
	}
	if err != nil {
		return digest{}, err
	}
	return p.digester.sum(), nil
}

// storedHash returns the hash of a file as the layers under the new one have it.
func (p *Plan) storedHash(stored *entry) (xxh3.Uint128, error) {
	if original, inLower := p.lowerFiles[stored.Path]; inLower && stored.installed {
		return p.hashOf(p.lower, original)
	}
	return stored.Hash, nil
}

// storedChunks returns the chunks of a large file as the layers under the new one have it, if they are known.
func (p *Plan) storedChunks(stored *entry) ([]chunk, error) {
	if _, inLower := p.lowerFiles[stored.Path]; inLower && stored.installed {
		original, err := p.digestOf(p.lower, stored.Path)
		return original.chunks, err
	}
	if stored.Layout == nil {
		return nil, nil
	}
	return stored.Layout.Chunks, nil
}

// contentOf returns a reader of a file as it is stored: with the tree's filter applied, and its progress reported.
func (p *Plan) contentOf(file io.Reader) io.Reader {
	content := progressReader{report: p.tree.reportProgress, source: file}
	if p.tree.Filter == nil {
		return content
	}
	return p.tree.Filter(content)
}

// canCacheHash reports whether a file's hash will hold for as long as its ctime stays the same. It must be asked
// before the file is read.
func (p *Plan) canCacheHash(e scannedEntry) bool {
	if p.tree.Filter != nil {
		return false // What a filter makes of a file can change while the file does not.
	}
	return !p.mappedInodes()[e.inode] && ctimeIsBefore(e.ctime, time.Now(), minCtimeAge)
}

func (p *Plan) rememberHash(e scannedEntry, hash xxh3.Uint128) {
	p.validHashes[e.version()] = hash
	p.hasNewHashes = true
}

func (p *Plan) saveHashes() {
	if p.hasNewHashes {
		_ = p.tree.saveHashes(p.validHashes) // A full disk must not stop a checkpoint.
	}
}
