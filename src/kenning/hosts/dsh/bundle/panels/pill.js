// The pill under the message box: what has become of this conversation in memory.

import { call, useAction, useRoute } from './api.js'
import { Commits, TONES } from './commits.js'
import { ctx, h, nameOf, React, t } from './dsh.js'
import { counted, dotted, tokens } from './format.js'
import { Icon, Link, Meter, Note, Popover, Trouble } from './parts.js'
import { openStudio } from './studio.js'

const POLL_SECONDS = 2

/** @param {any} props DSH's, for a conversation */
export function Pill({ sessionId }) {
  const session = nameOf(sessionId)
  const { data, error } = useRoute('progress', { body: { session }, seconds: POLL_SECONDS })
  if (!data && !error) return null
  const label = [h(Icon, { key: 'icon' }), h('span', { key: 'state' }, error ? t('pill.unavailable') : stateOf(data))]
  return h(Popover, { label, title: t('pill'), tone: error ? 'bad' : TONES[data.state] }, (close) =>
    error ? h(Trouble, { error }) : h(Details, { session, progress: data, close }),
  )
}

/**
 * @param {any} progress
 * @returns {string}
 */
function stateOf({ state, commits, pending, threshold }) {
  if (state) return t(`state.${state}`)
  const filling = pending && threshold && `${tokens(pending)}/${tokens(threshold)}`
  return dotted(commits && counted('commits', commits), filling) || t('pill.uncommitted')
}

/** @param {{session: string, progress: any, close: () => void}} props */
function Details({ session, progress, close }) {
  const commit = useAction()
  const { pending, threshold, known } = progress
  const go = (open) => () => (close(), open())
  const tabs = ctx.get('sidebarRight')
  return h(
    React.Fragment,
    null,
    h(
      'section',
      null,
      h(
        'div',
        { className: 'kn-row' },
        h('strong', { className: 'kn-grow' }, t('pending')),
        pending > 0 &&
          h(
            Link,
            { disabled: commit.busy, onClick: () => commit.run(() => call('commit', { session })) },
            t('commit.now'),
          ),
        h('span', null, threshold ? `${tokens(pending)} / ${tokens(threshold)}` : tokens(pending)),
      ),
      threshold && h(Meter, { share: pending / threshold, label: t('pending') }),
      h(Note, null, t(!known ? 'pending.none' : threshold ? 'pending.why' : 'pending.off')),
      h(Trouble, { error: commit.error }),
    ),
    progress.commits > 0 && h('section', null, h(Commits, { session, progress })),
    h(
      'section',
      { className: 'kn-row' },
      tabs && h(Link, { onClick: go(() => tabs.openTab('kenning-recall')) }, t('recall')),
      known && h(Link, { onClick: go(() => openStudio(`/sessions/${encodeURIComponent(session)}`)) }, t('studio.open')),
    ),
  )
}
