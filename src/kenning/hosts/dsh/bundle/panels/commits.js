// A conversation's commits, with the memories that each changed.

import { call, useAction, useRoute } from './api.js'
import { h, React, t } from './dsh.js'
import { counted, dotted, duration, when } from './format.js'
import { Badge, Link, Trouble } from './parts.js'

const [FIRST, MOST] = [3, 1000]
export const TONES = { kept: 'good', running: 'busy', waiting: 'warn', failed: 'bad' }

/** @param {{session: string, progress: any}} props */
export function Commits({ session, progress }) {
  const [all, setAll] = React.useState(false)
  const read = (limit) => ({ body: { session, limit }, watch: progress.changed })
  const [first, rest] = [useRoute('commits', read(FIRST)), useRoute(all ? 'commits' : null, read(MOST))]
  return h(
    React.Fragment,
    null,
    h(Trouble, { error: rest.error ?? first.error }),
    h(
      'ol',
      { className: 'kn-commits' },
      (rest.data ?? first.data)?.map((one) => h(Commit, { key: one.id, ...one })),
    ),
    progress.commits > FIRST &&
      h(
        Link,
        { onClick: () => setAll(!all) },
        all ? t('commits.fewer') : t('commits.all', { count: progress.commits }),
      ),
  )
}

/** @param {any} commit as the server describes it */
function Commit({ id, number, time, messages, state, reason, ended, took, retry_at, changes }) {
  const retry = useAction()
  const failed = state === 'failed'
  return h(
    'li',
    null,
    h(
      'div',
      { className: 'kn-row' },
      h('strong', null, t('commit', { number })),
      h('span', { className: 'kn-note kn-grow' }, dotted(when(time), counted('messages', messages))),
      h(Badge, { tone: TONES[state] }, t(`state.${state}`)),
    ),
    reason && h('p', { className: failed ? 'kn-failure' : 'kn-note' }, t(reason)),
    failed &&
      h(
        'p',
        { className: 'kn-note' },
        dotted(
          t('failed.at', { time: when(ended) }),
          took !== null && t('failed.took', { duration: duration(took) }),
          retry_at && t('failed.again', { time: when(retry_at) }),
        ),
        ' ',
        h(Link, { disabled: retry.busy, onClick: () => retry.run(() => call('distil/retry', { id })) }, t('retry')),
      ),
    h(Trouble, { error: retry.error }),
    changes.map((change, key) => h(Change, { key, ...change })),
  )
}

/** @param {{action: string, text: string, before: string | null, undone: boolean}} change */
function Change({ action, text, before, undone }) {
  const kind = { add: 'added', replaced: 'removed' }[action] ?? 'changed'
  const was = kind === 'changed' && before && before !== text && h('del', null, before)
  return h(
    'div',
    { className: 'kn-change', 'data-tone': { added: 'good', changed: 'busy' }[kind] },
    h('span', null, t(undone ? 'state.undone' : `change.${kind}`)),
    h('div', { className: 'kn-text' }, was, kind === 'removed' || undone ? h('del', null, text) : text),
  )
}
