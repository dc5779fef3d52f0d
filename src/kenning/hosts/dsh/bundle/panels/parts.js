// The pieces that several panels are made of.

import { start, Unreachable, useAction } from './api.js'
import { createPortal, h, React, t, ui } from './dsh.js'

/** @type {Set<string>} */
const dismissals = new Set()
const ICONS = {
  memory: 'M4.5 2.5h7a1 1 0 0 1 1 1v10L8 10.6l-4.5 2.9v-10a1 1 0 0 1 1-1zM6 6h4',
  relay: 'M2.5 5.5h10L10 3M13.5 10.5h-10L6 13',
  close: 'M4 4l8 8M12 4l-8 8',
}

/** @param {{name?: keyof ICONS, size?: number}} props */
export function Icon({ name = 'memory', size = 14 }) {
  const box = { width: size, height: size, viewBox: '0 0 16 16', className: 'kn-icon', 'aria-hidden': true }
  return h('svg', box, h('path', { d: ICONS[name] }))
}

/** @param {object} props those of DSH's button */
export const Button = (props) => h(ui.Button, { type: 'button', variant: 'outline', size: 'sm', ...props })

/** @param {object} props a button that reads as a link */
export const Link = (props) => h('button', { type: 'button', className: 'kn-link', ...props })

/** @param {{tone?: 'good' | 'warn' | 'bad' | 'busy', children: any}} props */
export const Badge = ({ tone, children }) => h('span', { className: 'kn-badge', 'data-tone': tone }, children)

/** @param {{children: any}} props */
export const Note = ({ children }) => h('p', { className: 'kn-note' }, children)

/** @param {{share: number, mark?: number, label: string, tone?: string}} props */
export function Meter({ share, mark, label, tone }) {
  const percent = Math.round(100 * Math.min(share, 1))
  const meter = { className: 'kn-meter', role: 'meter', 'aria-label': label, 'aria-valuenow': percent }
  return h(
    'div',
    { ...meter, 'data-tone': tone },
    h('i', { style: { width: `${percent}%` } }),
    mark && h('b', { style: { left: `${100 * mark}%` } }),
  )
}

/** @param {{facts: Record<string, any>}} props by the words for each; an empty one is left out */
export function Facts({ facts }) {
  const given = Object.entries(facts).filter(([, fact]) => fact)
  const rows = given.map(([key, fact]) => h(React.Fragment, { key }, h('dt', null, t(key)), h('dd', null, fact)))
  return h('dl', { className: 'kn-facts' }, rows)
}

/**
 * Above the message box.
 * @param {{title: string, about?: string, onClose: () => void, children: any}} props
 */
export function Card({ title, about, onClose, children }) {
  return h(
    'section',
    { className: 'kn kn-card', 'aria-label': title },
    h(
      'div',
      { className: 'kn-row' },
      h('strong', null, title),
      h('span', { className: 'kn-note kn-grow' }, about),
      h('button', { className: 'kn-chip', 'aria-label': t('dismiss'), onClick: onClose }, h(Icon, { name: 'close' })),
    ),
    children,
  )
}

/**
 * Whether a card was sent away. That holds until the page is loaded again.
 * @param {string} key
 * @returns {[boolean, (dismissed: boolean) => void]}
 */
export function useDismissal(key) {
  const [, redraw] = React.useReducer((count) => count + 1, 0)
  return [dismissals.has(key), (dismissed) => (dismissals[dismissed ? 'add' : 'delete'](key), redraw())]
}

/**
 * A request that failed. A server that is down can be started from here.
 * @param {{error?: Error}} props
 */
export function Trouble({ error }) {
  const starting = useAction()
  if (!error) return null
  const down = error instanceof Unreachable
  return h(
    'div',
    { className: 'kn-trouble', role: 'alert' },
    h('div', null, down && h('strong', null, t('down')), h('p', null, (starting.error ?? error).message)),
    down && h(Button, { disabled: starting.busy, onClick: () => starting.run(start) }, t('start')),
  )
}

/**
 * A chip, and the panel that it opens. The panel takes the focus, and Escape gives it back.
 * @param {{label: any, title: string, tone?: string, children: (close: () => void) => any}} props
 */
export function Popover({ label, title, tone, children }) {
  const [open, setOpen] = React.useState(false)
  const [anchorRef, panelRef] = [React.useRef(null), React.useRef(null)]
  const position = ui.useAnchoredPosition({ open, anchorRef, panelRef, side: 'top', gap: 8, margin: 12 })
  const placed = open && Boolean(position)
  ui.useDismissOnOutsidePointer(anchorRef, open, setOpen, panelRef)
  React.useEffect(() => {
    if (!placed) return
    panelRef.current.focus()
    const done = new AbortController()
    const onKey = (event) => event.key === 'Escape' && (event.stopPropagation(), close())
    const onFocus = ({ target }) => target === anchorRef.current || panelRef.current?.contains(target) || setOpen(false)
    window.addEventListener('keydown', onKey, { capture: true, signal: done.signal })
    window.addEventListener('focusin', onFocus, done)
    return () => done.abort()
  }, [placed])

  function close() {
    setOpen(false)
    anchorRef.current?.focus()
  }

  const chip = { ref: anchorRef, type: 'button', className: 'kn-chip', title, 'data-tone': tone }
  const panel = { ref: panelRef, className: 'kn kn-popover', role: 'dialog', 'aria-label': title, tabIndex: -1 }
  // React passes a portal's events up to the composer, which would take the focus and the keys.
  const keep = (event) => event.stopPropagation()
  const kept = { onClick: keep, onMouseDown: keep, onKeyDown: keep, style: position ?? { visibility: 'hidden' } }
  return h(
    React.Fragment,
    null,
    h('button', { ...chip, 'aria-haspopup': 'dialog', 'aria-expanded': open, onClick: () => setOpen(!open) }, label),
    open && createPortal(h('div', { ...panel, ...kept }, children(close)), document.body),
  )
}
