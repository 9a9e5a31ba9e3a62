package pool

import (
	"context"
	"slices"
	"strings"
	"time"

	"hesper/node/api"
	"hesper/node/pool/trust"
	"hesper/transport"
	"hesper/transport/admission"
)

// relayPatience bounds the wait for a relay's first answer in a listing.
const relayPatience = 3 * time.Second

func (p *Pool) addRelay(ctx context.Context, params api.AddRelay) (api.Relay, error) {
	invite, err := admission.ParseInvite(params.Invite)
	if err != nil {
		return api.Relay{}, api.Errorf(api.Usage, "%w", err)
	}
	relays, _ := p.Roll().Relays()
	if len(relays) >= trust.MaxRelays && !slices.ContainsFunc(relays, func(r trust.Relay) bool { return r.ID == invite.ID }) {
		return api.Relay{}, api.Errorf(api.TooLarge, "a pool can have %d relays", trust.MaxRelays)
	}
	host, release, err := p.holdNetwork(ctx)
	if err != nil {
		return api.Relay{}, err
	}
	defer release()
	if err := host.JoinRelay(ctx, invite); transport.Unanswered(err) {
		return api.Relay{}, api.Errorf(api.Unavailable, "cannot reach the relay: %w", err).
			WithHint("is its port open? `hesper-relay serve --announce` sets the address in an invite")
	} else if err != nil {
		return api.Relay{}, api.Errorf(api.Forbidden, "%w", err).WithHint("`hesper-relay invite` prints a new invite")
	}
	added := describeRelay(invite.Relay)
	added.Connected = true
	return added, p.decide(func(roll *trust.Roll) ([]trust.Statement, error) {
		_, next := roll.Relays()
		return []trust.Statement{{Seq: next, Relay: &trust.Relay{Relay: invite.Relay}}}, nil
	})
}

func describeRelay(relay transport.Relay) api.Relay {
	return api.Relay{ID: relay.ID.String(), Addresses: relay.Addrs}
}

// listRelays connects for the occasion if this machine is alone in its pool.
func (p *Pool) listRelays(ctx context.Context, _ api.None) ([]api.Relay, error) {
	list := []api.Relay{}
	relays, _ := p.Roll().Relays()
	if len(relays) == 0 {
		return list, nil
	}
	host, release, err := p.holdNetwork(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	ctx, cancel := context.WithTimeout(ctx, relayPatience)
	defer cancel()
	for _, relay := range relays {
		described, state := describeRelay(relay.Relay), host.RelayState(ctx, relay.ID)
		described.Connected, described.Problem = state.Connected, state.Problem
		list = append(list, described)
	}
	return list, nil
}

func (p *Pool) removeRelay(_ context.Context, params api.RemoveRelay) (removed api.Relay, err error) {
	err = p.decide(func(roll *trust.Roll) ([]trust.Statement, error) {
		relays, next := roll.Relays()
		relays = slices.DeleteFunc(relays, func(r trust.Relay) bool {
			return !strings.Contains(r.ID.String()+" "+strings.Join(r.Addrs, " "), params.Relay)
		})
		switch len(relays) {
		case 0:
			return nil, api.Errorf(api.NotFound, "the pool has no such relay").WithHint("see `hesperctl relay ls`")
		case 1:
			removed, relays[0].Removed = describeRelay(relays[0].Relay), true
			return []trust.Statement{{Seq: next, Relay: &relays[0]}}, nil
		}
		return nil, api.Errorf(api.Ambiguous, "%d relays match", len(relays)).WithHint("name one by its id, from `hesperctl relay ls`")
	})
	return removed, err
}
