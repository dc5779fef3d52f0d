// Every host's sessions.

import { useCall } from '../api.js'
import { Badge, Choice, Empty, Facts, Heading, Loaded, Pager, SearchBox } from '../parts/ui.js'
import { amend, href, scope, state } from '../state.js'
import { html } from '../view.js'
import { hostName, moment, t } from '../words.js'
import { Session } from './session.js'

const PAGE = 30

/** @param {{item: string, query: Record<string, string>}} props */
export const Sessions = ({ item, query }) =>
  item ? html`<${Session} key=${item} id=${item} query=${query} />` : html`<${List} query=${query} />`

function List({ query: { q = '', host = '', ...query } }) {
  const offset = Number(query.offset) || 0
  const asked = { ...scope(), query: q.trim() || null, host: host || null, limit: PAGE, offset }
  const listed = useCall('sessions', asked, { delay: q ? 100 : 0 })
  return html`<div class="page">
    <${Heading} title=${t('Sessions')} about=${t('Every conversation, from every agent.')} />
    <div class="row">
      <div class="grow">
        <${SearchBox} value=${q} label=${t('Search sessions')} onInput=${(q) => amend({ q, offset: 0 })} />
      </div>
      <${Choice}
        label=${t('Host')}
        value=${host}
        options=${{ '': t('Every host'), ...state.hosts }}
        onChange=${(host) => amend({ host, offset: 0 })}
      />
    </div>
    <${Loaded} of=${listed}>
      ${({ sessions, total }) =>
        html` ${
            total
              ? html`<ul class="list card flush" aria-label=${t('Sessions')}>
                  ${sessions.map(SessionRow)}
                </ul>`
              : html`<${Empty}>${t('No sessions here.')}<//>`
          }
          <${Pager} offset=${offset} size=${PAGE} total=${total} go=${(offset) => amend({ offset })} />`}
    <//>
  </div>`
}

/** @param {any} one a session's summary */
export const SessionRow = (one) =>
  html`<li key=${one.id}>
    <a href=${href('sessions', one.id)}>
      <span class="title">${one.title || one.id}</span>
      ${one.match && html`<span class="clamp muted">${one.match}</span>`}
      <${Facts}
        of=${[
          html`<${Badge}>${hostName(one.host)}<//>`,
          one.kind && one.kind !== 'other' && t(one.kind),
          !state.project && t(one.project),
          moment(one.time),
          t('{n} message|{n} messages', { n: one.messages }),
          one.parent && t('branched'),
        ]}
      />
    </a>
  </li>`
