// A session's forks and subagents, as a tree to pan and zoom.

import { useCall } from '../api.js'
import { Badge, Loaded } from '../parts/ui.js'
import { href } from '../state.js'
import { html, useLayoutEffect, useRef, useState } from '../view.js'
import { compact, duration, hostName, t } from '../words.js'

const [WIDTH, HEIGHT, ACROSS, DOWN, MARGIN] = [236, 112, 284, 128, 24]
const PANS = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] }
const ZOOMS = { '+': 1.25, '=': 1.25, '-': 0.8 }

/** @param {{session: any}} props */
export function FamilyMap({ session }) {
  const found = useCall('sessions/family', { session: session.id })
  return html`<${Loaded} of=${found}
    >${(family) => html`<${Canvas} nodes=${placed(family)} current=${session.id} />`}<//
  >`
}

/** Leaves take a row each, and a parent stands level with the middle of its children. */
function placed(family) {
  let rows = 0
  const place = (one, depth, above) => {
    const node = { ...one, above, x: depth * ACROSS }
    const children = family.slice(1).filter((other) => other.parent === one.id)
    const below = children.map((child) => place(child, depth + 1, node))
    node.y = below.length ? (below[0][0].y + below.at(-1)[0].y) / 2 : rows++ * DOWN
    return [node, ...below.flat()]
  }
  return place(family[0], 0)
}

function Canvas({ nodes, current }) {
  const [[view, setView], frame, drag] = [useState({ x: 0, y: 0, scale: 1 }), useRef(), useRef()]
  const [width, height] = [
    Math.max(...nodes.map((one) => one.x)) + WIDTH,
    Math.max(...nodes.map((one) => one.y)) + HEIGHT,
  ]
  const pan = (dx, dy) => setView((now) => ({ ...now, x: now.x + dx, y: now.y + dy }))
  const zoom = (factor, x = frame.current.clientWidth / 2, y = frame.current.clientHeight / 2) =>
    setView((now) => {
      const scale = Math.min(Math.max(now.scale * factor, 0.05), 2.5)
      return { scale, x: x - ((x - now.x) * scale) / now.scale, y: y - ((y - now.y) * scale) / now.scale }
    })
  const centre = (x, y, scale) =>
    setView({ scale, x: frame.current.clientWidth / 2 - x * scale, y: frame.current.clientHeight / 2 - y * scale })
  const fitting = () =>
    Math.min((frame.current.clientWidth - 2 * MARGIN) / width, (frame.current.clientHeight - 2 * MARGIN) / height, 1)
  const fit = () => centre(width / 2, height / 2, fitting())
  const show = (node, scale) => centre(node.x + WIDTH / 2, node.y + HEIGHT / 2, scale)
  useLayoutEffect(
    () =>
      fitting() > 0.6
        ? fit()
        : show(
            nodes.find((one) => one.id === current),
            0.9,
          ),
    [],
  )

  const events = {
    onPointerDown: (event) => (drag.current = { x: event.clientX, y: event.clientY, far: 0 }),
    onPointerMove(event) {
      if (!(event.buttons && drag.current)) return
      const [dx, dy] = [event.clientX - drag.current.x, event.clientY - drag.current.y]
      drag.current = { x: event.clientX, y: event.clientY, far: drag.current.far + Math.hypot(dx, dy) }
      if (drag.current.far > 4) frame.current.setPointerCapture(event.pointerId) // Which also keeps it from being a click.
      pan(dx, dy)
    },
    onPointerUp: () => (drag.current = undefined),
    onWheel(event) {
      event.preventDefault()
      const { left, top } = frame.current.getBoundingClientRect()
      zoom(Math.exp(-event.deltaY / 500), event.clientX - left, event.clientY - top)
    },
    onKeyDown(event) {
      if (event.key in PANS) (event.preventDefault(), pan(...PANS[event.key]))
      else if (event.key in ZOOMS && !event.ctrlKey && !event.metaKey) zoom(ZOOMS[event.key])
    },
  }
  const edge = ({ above, x, y, relation }) => {
    const [fromX, fromY, toY] = [above.x + WIDTH, above.y + HEIGHT / 2, y + HEIGHT / 2]
    return html`<path class=${relation} d="M${fromX} ${fromY}C${x} ${fromY} ${fromX} ${toY} ${x} ${toY}" />`
  }
  const box = (one) =>
    html`<a
      class="node"
      draggable=${false}
      href=${href('sessions', one.id)}
      aria-current=${one.id === current ? 'true' : undefined}
      style=${{ left: `${one.x}px`, top: `${one.y}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` }}
      onFocus=${(event) => event.target.matches(':focus-visible') && show(one, view.scale)}
    >
      <div><${Badge}>${one.relation ? t(one.relation) : hostName(one.host)}<//></div>
      <span class="title">${one.title || one.id}</span>
      <span class="muted small"
        >${t('{n} turn|{n} turns', { n: one.turns })} · ${t('{n} step|{n} steps', { n: one.steps })}</span
      >
      <span class="muted small">${t('{n} tokens', { n: compact(one.tokens) })} · ${duration(one.duration)}</span>
    </a>`
  return html`<div class="row">
      <p class="muted grow">
        ${nodes[1] ? t('Drag or use the arrow keys to pan. Scroll to zoom.') : t('This session has no forks or subagents.')}
      </p>
      <button aria-label=${t('Zoom out')} onClick=${() => zoom(0.8)}>−</button>
      <button aria-label=${t('Zoom in')} onClick=${() => zoom(1.25)}>+</button>
      <button onClick=${fit}>${t('Fit')}</button>
    </div>
    <div class="map" ref=${frame} tabindex="0" role="group" aria-label=${t('Map')} ...${events}>
      <div style=${{ transform: `translate(${view.x}px, ${view.y}px) scale(${view.scale})` }}>
        <svg width=${width} height=${height} aria-hidden="true">${nodes.slice(1).map(edge)}</svg>
        ${nodes.map(box)}
      </div>
    </div>`
}
