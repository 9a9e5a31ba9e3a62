package team

import (
	"crypto/sha256"
	"database/sql"
	"encoding/base32"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"hesper/crdt"
	"hesper/crdt/sqlite"
	"hesper/node/api"
	"hesper/node/event"
)

const (
	// postDocs begins the name of a document of one machine's posts, which goes on
	// with the month and a part. The number is the format.
	postDocs = "posts/1/"
	// postsPerDoc keeps the cost of a post from growing through a busy month.
	postsPerDoc = 500
	// maxOrder is what a page's numbers can hold, with room to go on.
	maxOrder     = 1 << 52
	maxPageBytes = 1 << 20
)

// A question for the person has a second row, an echo, in their channel.
const schema = `
CREATE TABLE posts (id TEXT, echo INTEGER, team TEXT, channel TEXT, thread TEXT, ord INTEGER, due INTEGER, body BLOB, UNIQUE (id, echo));
CREATE INDEX posts_by_channel ON posts (team, channel, ord, id);
CREATE INDEX posts_by_thread ON posts (team, thread, ord, id) WHERE echo = 0;
CREATE INDEX posts_due ON posts (team, ord) WHERE due;
CREATE TABLE indexed (doc TEXT PRIMARY KEY, version INTEGER);
CREATE TABLE affairs (team TEXT PRIMARY KEY, body BLOB)`

// postStore writes this machine's posts, and indexes every machine's. Its
// database is made at first use.
type postStore struct {
	path    string
	docs    *crdt.Store
	crew    func(team string) *crew
	stop    func()
	arrived event.Signal

	opening sync.Mutex // guards db and closed
	db      *sql.DB
	closed  bool

	writing sync.Mutex // guards doc and inDoc
	doc     crdt.Doc
	inDoc   int
}

func newPostStore(path string, docs *crdt.Store, crew func(string) *crew) *postStore {
	return &postStore{path: path, docs: docs, crew: crew, stop: func() {}}
}

func (s *postStore) open() (_ *sql.DB, err error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.closed {
		return nil, sql.ErrConnDone
	}
	if s.db == nil {
		s.db, err = sqlite.Open(s.path, schema)
	}
	return s.db, err
}

func (s *postStore) transact(do func(*sql.Tx) error) error {
	db, err := s.open()
	if err != nil {
		return err
	}
	return sqlite.Transact(db, do)
}

func (s *postStore) close() error {
	s.stop()
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.closed = true; s.db == nil {
		return nil
	}
	return s.db.Close()
}

// follow indexes what arrived since the last run, and from then on what arrives.
func (s *postStore) follow() error {
	behind := map[crdt.Doc]bool{} // a failed event has left a gap
	s.stop = s.docs.Watch(postDocs, func(e crdt.Event) {
		var err error
		if behind[e.Doc] {
			err = s.catchUp(e.Doc)
		} else {
			err = s.index(e)
		}
		if behind[e.Doc] = err != nil; err != nil {
			slog.Warn("cannot index posts", "doc", e.Doc, "err", err)
		}
	})
	for _, doc := range s.docs.Docs(postDocs) {
		if err := s.catchUp(doc); err != nil {
			return fmt.Errorf("%s: %w", s.path, err)
		}
	}
	return nil
}

func (s *postStore) catchUp(doc crdt.Doc) error {
	db, err := s.open()
	if err != nil {
		return err
	}
	var have int64
	e := crdt.Event{Doc: doc, Version: s.docs.Version(doc)}
	if db.QueryRow(`SELECT version FROM indexed WHERE doc = ?`, docKey(doc)).Scan(&have) == nil && have == stored(e.Version) {
		return nil
	}
	if e.Values, err = s.docs.List(doc, ""); err != nil {
		return err
	}
	return s.index(e)
}

func docKey(doc crdt.Doc) string { return string(doc.Owner) + "/" + doc.Name }

func stored(version uint64) int64 { return int64(version >> 1) }

// postID depends on the machine, so that none can take the place of another's post.
func postID(machine crdt.Author, key string) string {
	return digest(string(machine) + key)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:10])[:12])
}

// index stores the posts of an event. An event without a version is only a part.
func (s *postStore) index(e crdt.Event) error {
	if e.Doc.Kind != crdt.KindOwned {
		return nil
	}
	crews, news := map[*crew]bool{}, false
	err := s.transact(func(tx *sql.Tx) error {
		for key, raw := range e.Values {
			var p api.Post
			if json.Unmarshal(raw, &p) != nil || !wellFormed(p) {
				continue
			}
			p.ID, p.Machine = postID(e.Doc.Owner, key), api.MachineID(e.Doc.Owner)
			c := s.crew(p.Team)
			added, err := insert(tx, p, c != nil)
			if err != nil {
				return err
			}
			if news = news || added; added && c != nil {
				crews[c] = true
			}
		}
		if e.Version == 0 {
			return nil
		}
		_, err := tx.Exec(`REPLACE INTO indexed VALUES (?, ?)`, docKey(e.Doc), stored(e.Version))
		return err
	})
	for c := range crews {
		c.poke()
	}
	if news {
		s.arrived.Raise()
	}
	return err
}

func wellFormed(p api.Post) bool {
	return p.Order > 0 && p.Order < maxOrder && len(p.Text) <= 2*api.MaxPost && len(p.Choices) <= maxChoices &&
		validName.MatchString(p.From) && len(p.Channel)+len(p.Thread)+len(p.To)+len(p.Team) < 200
}

func insert(tx *sql.Tx, p api.Post, due bool) (added bool, err error) {
	const add = `INSERT OR IGNORE INTO posts VALUES (?, ?, ?, ?, ?, ?, ?, ?)`
	body, err := api.Marshal(p)
	if err != nil {
		return false, err
	}
	result, err := tx.Exec(add, p.ID, 0, p.Team, p.Channel, threadOf(p), p.Order, due, []byte(body))
	if err == nil && p.Kind == api.PostQuestion && p.Channel != generalChannel {
		_, err = tx.Exec(add, p.ID, 1, p.Team, generalChannel, threadOf(p), p.Order, false, []byte(body))
	}
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

func threadOf(p api.Post) string {
	if p.Thread != "" {
		return p.Thread
	}
	return p.ID
}

// add writes a post, once for each key, and returns it as it can now be read.
func (s *postStore) add(key string, p api.Post) (api.Post, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	key = digest(p.Team + key)
	id := postID(s.docs.Self(), key)
	if old, err := s.get(p.Team, id); api.CodeOf(err) != api.NotFound {
		return old, err
	}
	newest, err := s.page(stretch{team: p.Team, channel: p.Channel, limit: 1})
	if err != nil {
		return p, err
	}
	p.Time = time.Now()
	if p.Order = p.Time.UnixMicro(); len(newest.Items) > 0 {
		p.Order = min(max(p.Order, newest.Items[0].Order+1), maxOrder-1)
	}
	month := postDocs + p.Time.UTC().Format("2006-01") + "/"
	if s.inDoc == postsPerDoc || !strings.HasPrefix(s.doc.Name, month) {
		s.doc, s.inDoc = crdt.Owned(s.docs.Self(), fmt.Sprint(month, p.Time.UnixMicro())), 0
	}
	raw, err := api.Marshal(p)
	if err == nil {
		err = s.docs.Set(s.doc, key, raw)
	}
	if err != nil {
		return p, fmt.Errorf("store the post: %w", err)
	}
	s.inDoc++
	p.ID, p.Machine = id, api.MachineID(s.docs.Self())
	return p, s.index(crdt.Event{Doc: s.doc, Values: map[string]json.RawMessage{key: raw}})
}

// query reads posts up to a size that fits a message, and says whether that cut it short.
func (s *postStore) query(where string, args ...any) (posts []api.Post, lastRow int64, cut bool, err error) {
	db, err := s.open()
	if err != nil {
		return nil, 0, false, err
	}
	posts = []api.Post{}
	var row int64
	var body []byte
	size := 0
	err = sqlite.Each(db, `SELECT rowid, body FROM posts WHERE `+where, args, []any{&row, &body}, func() error {
		if cut = size > maxPageBytes; cut {
			return sqlite.ErrEnough
		}
		var p api.Post
		err := json.Unmarshal(body, &p)
		posts, lastRow, size = append(posts, p), row, size+len(body)
		return err
	})
	if err != nil {
		return nil, 0, false, err
	}
	return posts, lastRow, cut, nil
}

func (s *postStore) get(team, id string) (api.Post, error) {
	posts, _, _, err := s.query(`id = ? AND echo = 0 AND +team = ?`, id, team)
	if err != nil {
		return api.Post{}, err
	}
	if len(posts) == 0 {
		return api.Post{}, api.Errorf(api.NotFound, "there is no post %.40q", id)
	}
	return posts[0], nil
}

// stretch is the newest posts of a channel, or of a thread if one is named.
type stretch struct {
	team, channel, thread string
	before                api.Post
	limit                 int
}

func (s *postStore) page(of stretch) (api.Posts, error) {
	where, key := `channel = ?`, of.channel
	if of.thread != "" {
		where, key = `echo = 0 AND thread = ?`, of.thread
	}
	if of.before.ID == "" {
		of.before.Order = maxOrder
	}
	posts, _, cut, err := s.query(`team = ? AND `+where+` AND (ord, id) < (?, ?) ORDER BY ord DESC, id DESC LIMIT ?`,
		of.team, key, of.before.Order, of.before.ID, of.limit+1)
	page := api.Posts{Items: posts[:min(len(posts), of.limit)], More: cut || len(posts) > of.limit}
	slices.Reverse(page.Items)
	return page, err
}

// end marks the present, for since.
func (s *postStore) end() (row int64, err error) {
	db, err := s.open()
	if err == nil {
		err = db.QueryRow(`SELECT coalesce(max(rowid), 0) FROM posts`).Scan(&row)
	}
	return row, err
}

// since returns the next posts of a stretch that arrived after a mark, in
// whatever order they were written.
func (s *postStore) since(of stretch, row int64) ([]api.Post, int64, error) {
	where, key := `+channel = ?`, of.channel
	if of.thread != "" {
		where, key = `+echo = 0 AND +thread = ?`, of.thread
	}
	posts, last, _, err := s.query(`rowid > ? AND +team = ? AND `+where+` ORDER BY rowid`, row, of.team, key)
	return posts, max(row, last), err
}

// due returns the next posts that home has not acted on.
func (s *postStore) due(team string) ([]api.Post, error) {
	posts, _, _, err := s.query(`team = ? AND due ORDER BY ord`, team)
	return posts, err
}

// settle stores a team's affairs together with the posts that they now include.
func (s *postStore) settle(team string, affairs []byte, acted []api.Post) error {
	return s.transact(func(tx *sql.Tx) error {
		for _, p := range acted {
			if _, err := tx.Exec(`UPDATE posts SET due = 0 WHERE id = ? AND echo = 0`, p.ID); err != nil {
				return err
			}
		}
		_, err := tx.Exec(`REPLACE INTO affairs VALUES (?, ?)`, team, affairs)
		return err
	})
}

func (s *postStore) affairs(team string) (body []byte, err error) {
	db, err := s.open()
	if err == nil {
		err = db.QueryRow(`SELECT coalesce(max(body), '{}') FROM affairs WHERE team = ?`, team).Scan(&body)
	}
	return body, err
}
