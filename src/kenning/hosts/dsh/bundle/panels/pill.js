// The pill under the message box: what has become of this conversation in memory.

import { call, useAction, useRoute } from './api.js'
import { Commits, TONES } from './commits.js'
import { ContextUse, useContextUse } from './context.js'
import { ctx, h, nameOf, placed, React, t } from './dsh.js'
import { counted, dotted, tokens } from './format.js'
import { TAB } from './given.js'
import { Icon, Link, Meter, Note, Popover, Trouble } from './parts.js'
import { openStudio } from './studio.js'

const POLL_SECONDS = 2

/** @param {any} props DSH's, for a conversation */
export function Pill(props) {
  const [session, use] = [nameOf(props.sessionId), useContextUse(props)]
  const { data, error } = useRoute('progress', { body: { session }, seconds: POLL_SECONDS })
  if (!data && !error) return null
  const label = h(
    React.Fragment,
    null,
    h('span', { className: 'kn-row kn-state' }, h(Icon), error ? t('pill.unavailable') : stateOf(data)),
    use && h('span', { className: 'kn-aside', 'data-tone': use.nearly ? 'warn' : undefined }, t('context.use', use)),
  )
  return h(Popover, { label, title: t('pill'), tone: error ? 'bad' : TONES[data.state] }, (close) =>
    error ? h(Trouble, { error }) : h(Details, { sessionId: props.sessionId, progress: data, use, close }),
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

/** @param {{sessionId: string, progress: any, use?: import('./context.js').Use, close: () => void}} props */
function Details({ sessionId, progress, use, close }) {
  const [session, commit] = [nameOf(sessionId), useAction()]
  const { pending, threshold, known } = progress
  const go = (open) => () => (close(), open())
  const tabs = ctx.get('sidebarRightTabs') && ctx.get('sidebarRight')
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
    use && h(ContextUse, { sessionId, use, close }),
    h(
      'section',
      { className: 'kn-row' },
      tabs && h(Link, { onClick: go(() => tabs.openTab(TAB)) }, t('recall')),
      known &&
        placed.has('sidebar.panellist') &&
        h(Link, { onClick: go(() => openStudio(`/sessions/${encodeURIComponent(session)}`)) }, t('studio.open')),
    ),
  )
}
