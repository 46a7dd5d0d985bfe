package etcdagent

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"

	etcdv1alpha1 "github.com/quintet-operators/quintet/api/etcd/v1alpha1"
)

// corruptionAlarms reads them from the members' statuses, which have them as text and need no quorum.
func corruptionAlarms(members []*member) []string {
	var alarms []string
	for _, m := range members {
		if m != nil {
			alarms = append(alarms, m.status.Errors...)
		}
	}
	return slices.DeleteFunc(alarms, func(text string) bool { return !strings.Contains(text, etcdserverpb.AlarmType_CORRUPT.String()) })
}

// checkSound lets a member be saved under an alarm only on the user's word. A
// snapshot of bad data would pass verification, and have retention prune a good one.
func (m *member) checkSound(ctx context.Context, endpoint *url.URL, alarms []string) error {
	if len(alarms) == 0 {
		return nil
	}
	id := m.status.Header.MemberId
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	// Unlike the client's own MemberList, this needs no quorum.
	list, err := etcdserverpb.NewClusterClient(m.client.ActiveConnection()).MemberList(ctx, &etcdserverpb.MemberListRequest{})
	if err != nil {
		return fmt.Errorf("listing the members under a CORRUPT alarm: %w", err)
	}
	// That one address answers proves nothing: it may be a ClusterIP, or the only member that is up.
	if !slices.Equal(namedBy(endpoint, list.Members), []uint64{id}) {
		var urls []string
		for _, entry := range list.Members {
			urls = append(urls, entry.ClientURLs...)
		}
		return fmt.Errorf("etcd has found that its members' data differ: wait until the CORRUPT alarm is cleared, "+
			"or name a sound member in source.clusterURL, by one of %s", strings.Join(urls, ", "))
	}
	if strings.Contains(strings.Join(alarms, " "), strconv.FormatUint(id, 10)) {
		return errors.New("etcd's CORRUPT alarm blames this member: name another in source.clusterURL")
	}
	return nil
}

// namedBy returns the IDs of the members that advertise an endpoint, under a domain that may be shorter or longer.
func namedBy(endpoint *url.URL, members []*etcdserverpb.Member) []uint64 {
	labelsOf := func(u *url.URL) string { return strings.ToLower(strings.TrimSuffix(u.Hostname(), ".")) + "." }
	matches := func(clientURL string) bool {
		advertised, err := etcdv1alpha1.ParseClusterURL(clientURL)
		return err == nil && advertised.Port() == endpoint.Port() &&
			(strings.HasPrefix(labelsOf(advertised), labelsOf(endpoint)) || strings.HasPrefix(labelsOf(endpoint), labelsOf(advertised)))
	}
	var ids []uint64
	for _, entry := range members {
		if slices.ContainsFunc(entry.ClientURLs, matches) {
			ids = append(ids, entry.ID)
		}
	}
	return ids
}
